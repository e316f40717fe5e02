"""Steps from traffic: each message and image once, in its own conversation."""

from tests.support.gateway import data_url, open_door, png
from tests.support.provider.script import Say, ToolUse
from vialscope.agents.programs.thread_tracker import ThreadTracker
from vialscope.models.gateway.traffic import RequestMessage

TOOLS = [{"type": "function", "function": {"name": "bash"}}]


def items(*words):
    """`>` starts a reply, and `#` a system message."""
    return [RequestMessage({">": "assistant", "#": "system"}.get(word[0], "user"), (word,)) for word in words]


def follow(threads, words, caller="", has_tools=True):
    change = threads.follow(items(*words.split()), caller, has_tools)
    return change.thread.name, " ".join(words.split()[place] for place in change.new), change.shortened


def test_only_what_is_new_counts_and_a_repeated_message_is_new_again():
    threads = ThreadTracker()
    assert follow(threads, "#s task") == ("main", "#s task", False)
    assert follow(threads, "#s task >1 ok") == ("main", ">1 ok", False)
    assert follow(threads, "#s task >1 ok") == ("main", "", False)
    assert follow(threads, "#t task >1 ok >2 ok") == ("main", "#t >2 ok", False)


def test_subagents_forks_side_calls_and_compaction_are_told_apart():
    threads = ThreadTracker()
    assert follow(threads, "title task", "a", has_tools=False)[0] == "side call 1"
    assert follow(threads, "#s task", "a")[0] == "main"
    assert follow(threads, "#s task >1 ok", "a")[0] == "main"
    assert follow(threads, "#s task", "b") == ("subagent 1", "#s task", False)
    assert follow(threads, "#s task >1 ok part", "c") == ("subagent 2", "part", False)
    assert follow(threads, "#s task >1 ok summarise", "a", has_tools=False) == ("main", "summarise", False)
    assert follow(threads, "#s summary", "a") == ("main", "summary", True)
    assert follow(threads, "from-the-shell", has_tools=False)[0] == "side call 2"


async def test_a_long_attempt_is_stored_in_proportion_to_its_length(rig):
    rig.provider.script = lambda request: Say(tool_calls=[ToolUse("bash", {"command": "ls"})])
    messages = [{"role": "user", "content": "How many?"}]
    async with open_door(rig, "chat") as door:
        for turn in range(30):
            reply = await door.openai.chat.completions.create(
                model=door.model, messages=messages, tools=TOOLS
            )
            said = reply.choices[0].message
            image = {"type": "image_url", "image_url": {"url": data_url(png((turn % 10, 0, 0)))}}
            messages += [
                said.model_dump(exclude_none=True),
                {"role": "tool", "tool_call_id": said.tool_calls[0].id, "content": "the same output"},
                {"role": "user", "content": [image]},
            ]
        messages[2]["content"] = "[cleared]"
        await door.post("chat", messages=messages, tools=TOOLS)
    assert [len(door.steps(kind)) for kind in ("reply", "tool_result", "user")] == [31, 30, 31]
    assert [step.text for step in door.steps("note")] == [
        "The program shortened or rewrote earlier tool results (1)."
    ]
    assert len([path for path in rig.store.blobs.folder.rglob("*") if path.is_file()]) == 10


async def test_a_result_that_is_dropped_and_sent_again_is_recorded_once(rig):
    rig.provider.script = lambda request: Say(tool_calls=[ToolUse("bash", {"command": "ls"})])
    messages = [{"role": "user", "content": "How many?"}]
    async with open_door(rig, "chat") as door:
        said = (
            (await door.openai.chat.completions.create(model=door.model, messages=messages, tools=TOOLS))
            .choices[0]
            .message
        )
        whole = [
            *messages,
            said.model_dump(exclude_none=True),
            {"role": "tool", "tool_call_id": said.tool_calls[0].id, "content": "a"},
        ]
        for sent in (whole, messages, whole):
            await door.post("chat", messages=sent, tools=TOOLS)
    assert len(door.steps("tool_result")) == 1


async def test_an_image_that_cannot_be_read_is_said_so_to_the_model(rig):
    async with open_door(rig, "gemini") as door:
        await door.post("chat", [{"type": "image_url", "image_url": {"url": data_url(b"not an image")}}])
    assert rig.provider.requests[0].texts == ["[an image that can't be read]"]
    assert door.job.recorder.activity.images_seen == 0
