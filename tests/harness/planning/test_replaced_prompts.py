"""A user's replacements for the agents' prompts."""

import pytest


def prompts(study, name, text):
    (study.root / "prompts").mkdir()
    (study.root / "prompts" / name).write_text(text)
    return "--prompts", study.root / "prompts"


@pytest.mark.parametrize(
    ("name", "text", "flags", "named"),
    [
        ("direct.md", "{{ question }} {{ reply_form }}", ["--variant", "cot"], "{{ guidance }}"),
        ("tools.md", "{{ question }} {{ reply_form }}", ["--variant", "cot"], "{{ guidance }}"),
        ("tools.md", "{{ question }} {{ reply_form }}", ["--variant", "one-shot"], "{{ demonstration }}"),
        ("direct.md", "{{ question }} End with ANSWER:", ["--confidence"], "{{ reply_form }}"),
        ("direct.md", "{{ question.text }}", [], "direct.md can't be filled in"),
        ("tools.md", "{{ '%z' % question }}", [], "tools.md can't be filled in"),
    ],
)
def test_a_prompt_that_would_spoil_an_arm_is_refused_for_free(study, provider, name, text, flags, named):
    study.with_unlike_images()
    assert named in study.run(*prompts(study, name, text), *flags, expect=2).err
    assert (provider.served, study.folder.exists()) == ([], False)


def test_an_empty_system_prompt_sends_none(study, provider):
    study.run("-a", "direct", "--judge", "rules", *prompts(study, "direct_system.md", "\n"))
    assert [message["role"] for message in provider.requests[-1].body["messages"]] == ["user"]
