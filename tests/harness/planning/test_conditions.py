"""An arm never pools two served models, servers, sandboxes or images without a word."""

import asyncio
import itertools
from dataclasses import replace

import docker
import pytest

import vialscope as api
from tests.support.provider.script import QuotaExhausted, Say, Status
from tests.support.sandboxes import ensure_image
from tests.support.study import MODEL, serving, solver
from vialscope.sandbox.backends.docker import images
from vialscope.store.folder import open_run

DIRECT = ("-a", "direct", "--judge", "rules")


def served_by(provider, name):
    provider.preflight = lambda request: Say("OK", model=name)
    provider.script = lambda request: replace(solver(request), model=name)


def conditions(study):
    with open_run(study.folder) as store:
        return [attempt.conditions for attempt in store.attempts()]


def test_an_alias_that_moves_within_a_run_stops_only_its_own_model(study, provider):
    asked = itertools.count()

    def script(request):
        moved = request.model == "gpt-5" and next(asked) >= 3
        return replace(solver(request), model="second" if moved else "first")

    provider.script = script
    stopped = study.run(*DIRECT, "-m", MODEL, "-m", "openai/gpt-5.2", "-k", 4, "-n", 1, expect=1)

    assert "was served by first in this run, and is now served by second" in stopped.err
    assert {arm["model"]: arm["scored"] for arm in study.report()["arms"]} == {MODEL: 3, "openai/gpt-5.2": 8}
    assert study.total()["input_tokens"] == provider.total().input


def test_the_other_model_s_reply_is_not_scored_by_a_resume(study, provider):
    asked, both_asked = itertools.count(), asyncio.Event()

    async def script(request):
        if next(asked):
            both_asked.set()
            return replace(solver(request), model="first")
        # It was asked first and answers last, so it is not the arm's model.
        await both_asked.wait()
        return Say("ANSWER: 0", model="second", delay=0.3)

    provider.script = script
    study.run(*DIRECT, "-n", 2, expect=1)
    served_by(provider, "first")
    study.run(*DIRECT)
    assert study.outcomes() == [("answered", True)] * 2


def test_an_alias_that_moved_before_a_resume_costs_no_attempt_and_the_way_out_works(study, provider):
    served_by(provider, "gpt-5-2025-08-07")
    study.run(*DIRECT)
    served_by(provider, "gpt-5-2027-01-01")

    stopped = study.run(*DIRECT, "-k", 2, expect=1)
    assert 'name = "openai/gpt-5" and model = "openai/gpt-5-2025-08-07"' in stopped.err
    assert sum(not request.is_preflight for request in provider.requests) == 2

    served_by(provider, "gpt-5-2025-08-07")
    pinned = {"name": MODEL, "model": "openai/gpt-5-2025-08-07"}
    api.run(study.tasks, pinned, agents="direct", rollouts=2, output=study.folder)
    assert study.outcomes() == [("answered", True)] * 4


def test_another_server_is_refused_until_it_is_allowed_and_then_reported(study, provider, monkeypatch):
    study.run(*DIRECT)
    with serving(solver, monkeypatch) as other:
        study.run(*DIRECT)  # nothing is left to do
        for flags in (["-k", 2], ["-a", "loop"]):
            refusal = study.run(*DIRECT, *flags, expect=2).err
            assert f"the endpoint is now {other.url}/v1" in refusal
            assert "--allow-change endpoint" in refusal
        assert other.served == []

        study.run(*DIRECT, "-k", 2, "--allow-change", "endpoint")
        study.run(*DIRECT, "-k", 3)

    assert [one.invocation for one in conditions(study)] == [1, 1, 3, 3, 4, 4]
    assert "mixed_conditions" in [note["kind"] for note in study.report()["notes"]]


def test_a_server_that_never_answered_can_be_replaced(study, provider, monkeypatch):
    provider.script = lambda request: Status(400)
    study.run(*DIRECT, expect=1)
    with serving(solver, monkeypatch):
        study.run(*DIRECT)


def test_another_kind_of_sandbox_is_refused(study, provider):
    study.run("-a", "loop", "--judge", "rules", "--limit", 1)
    refusal = study.run("-a", "loop", "--sandbox", "docker", "--dry-run", expect=2).err
    assert "the sandbox was local, and is now docker" in refusal


@pytest.mark.docker
def test_a_rebuilt_image_is_refused_and_the_first_can_be_asked_for(study, provider):
    ensure_image()
    engine, tag = docker.from_env().api, f"vialscope-test-rebuilt:{study.root.name[-8:].strip('_')}"
    first = images.ensure(engine, {}, print).id
    flags = ("-a", "loop", "--judge", "rules", "--limit", 1, "--sandbox", "docker")
    engine.tag(first, *tag.split(":"))
    try:
        study.run(*flags, "--image", tag)
        container = engine.create_container(first, "true")
        second = engine.commit(container, *tag.split(":"), changes="LABEL rebuilt=yes")["Id"]
        engine.remove_container(container)

        assert f"was {first}, and is now {second}" in study.run(*flags, "--image", tag, "-k", 2, expect=2).err
        study.run(*flags, "--image", first, "-k", 2)
    finally:
        engine.remove_image(tag)
    assert [(one.sandbox, one.image_id) for one in conditions(study)] == [("docker", first)] * 2


@pytest.mark.docker
def test_an_arm_keeps_its_image_when_a_newer_one_is_built(study, provider, monkeypatch):
    ensure_image()
    engine = docker.from_env().api
    flags = ("-a", "loop", "--judge", "rules", "--limit", 1, "--sandbox", "docker")
    study.run(*flags)
    (first,) = {one.image_id for one in conditions(study)}
    container = engine.create_container(first, "true")
    newer = images.inspect(engine, engine.commit(container, changes="LABEL rebuilt=yes")["Id"])
    engine.remove_container(container)
    monkeypatch.setattr(images, "ensure", lambda *_, **__: newer)
    try:
        study.run(*flags, "-k", 2)
        study.run(*flags, "-k", 3, "--allow-change", "image")
    finally:
        engine.remove_image(newer.id)
    assert [one.image_id for one in conditions(study)] == [first, first, newer.id]


def test_an_attempt_that_went_on_at_another_server_is_reported(study, provider, monkeypatch):
    flags = ("-a", "loop", "--judge", "rules", "--limit", 1)
    provider.script = lambda request: QuotaExhausted() if request.turn else solver(request)
    study.run(*flags, expect=1)
    with serving(solver, monkeypatch):
        study.run(*flags, expect=2)
        assert "2 different endpoints" in study.run(*flags, "--allow-change", "endpoint").out
