import json
import uuid
from contextlib import closing

import pytest

from tests.support.cli import vialscope
from tests.support.sandboxes import ensure_image, open_sandbox
from vialscope.agents.registry import VENDOR_PROGRAMS, parse_programs
from vialscope.errors import FatalError
from vialscope.sandbox.backends.docker import engine, images
from vialscope.sandbox.backends.registry import has_image, make_backend

PINNED_VERSIONS = {name: vendor.pinned_version for name, vendor in VENDOR_PROGRAMS.items()}
PROGRAMS = parse_programs(VENDOR_PROGRAMS)


def test_an_agent_is_pinned_unless_a_version_is_given():
    assert parse_programs(["codex", "opencode@1.2.3-beta.1", "codex"]) == [
        ("codex", PINNED_VERSIONS["codex"], "codex"),
        ("opencode", "1.2.3-beta.1", "opencode"),
    ]


@pytest.mark.parametrize(
    ("agents", "reason"),
    [
        (["claude"], "codex, claude-code, opencode"),
        (["codex@latest"], "not an exact version"),
        (["codex@1.2.3; reboot"], "not an exact version"),
        (["codex@1.2.3", "codex@1.2.4"], "not both"),
    ],
)
def test_a_wrong_agent_is_refused_before_any_build(agents, reason):
    flags = [word for agent in agents for word in ("--agent", agent)]
    assert reason in vialscope("image", "build", *flags, expect=2).err


def test_what_an_image_lacks():
    image = images.SandboxImage("id", "tag", {"vialscope.program.codex": "0.1.0"}, (), None)
    assert image.lacks(parse_programs(["codex@0.1.0", "opencode@1.0.0"])) == {"opencode": "1.0.0"}
    assert image.lacks(parse_programs(["codex@0.2.0"])) == {"codex": "0.2.0"}


@pytest.mark.docker
async def test_a_run_takes_the_built_image_whatever_its_base_and_builds_nothing():
    tag = ensure_image(*PINNED_VERSIONS)
    said = []
    versions = await make_backend("docker", programs=PROGRAMS).prepare(said.append)
    assert said == []
    assert has_image()
    assert versions["image"].startswith("sha256:")
    assert {name: versions[name] for name in PINNED_VERSIONS} == PINNED_VERSIONS
    built = vialscope("image", "build", *(f"--agent={name}" for name in PINNED_VERSIONS))
    assert built.out == f"{tag}\n"
    assert "Adding" not in built.err


@pytest.mark.docker
async def test_the_programs_in_the_image_are_what_its_labels_say_and_need_no_node():
    tag = ensure_image(*PINNED_VERSIONS)
    versions = await make_backend("docker", image=tag, programs=PROGRAMS).prepare(print)
    assert {name: versions[name] for name in PINNED_VERSIONS} == PINNED_VERSIONS
    async with open_sandbox("docker", image=tag) as sandbox:
        found = await sandbox.run("bash -lc 'command -v node npm rg codex'", deadline_s=30)
    assert found.output.split() == ["/usr/local/bin/rg", "/usr/local/bin/codex"]
    with pytest.raises(FatalError, match=r"holds codex .*, not 0\.0\.1"):
        await make_backend("docker", image=tag, programs=parse_programs(["codex@0.0.1"])).prepare(print)


@pytest.fixture
def empty_image():
    name = f"empty-{uuid.uuid4().hex[:8]}"
    with closing(engine.connect()) as api:
        api.import_image_from_data(bytes(10240), name)
        yield name
        api.remove_image(name, force=True)


@pytest.mark.docker
async def test_an_image_with_no_python_is_refused_at_once(empty_image):
    with pytest.raises(FatalError, match="needs python3"):
        await make_backend("docker", image=empty_image).prepare(print)


@pytest.mark.docker
def test_a_build_that_fails_shows_its_steps_and_why(empty_image):
    failed = vialscope("image", "build", "--base", empty_image, "--network", "none", expect=1)
    assert f"Building the sandbox image on {empty_image}" in failed.err
    assert "RUN apt-get" in failed.err
    assert "could not be built" in failed.err
    assert "/bin/sh" in failed.err


@pytest.mark.docker
@pytest.mark.filterwarnings("ignore:docker-credential")
@pytest.mark.parametrize("config", [{"credsStore": "absent"}, {"credHelpers": {"127.0.0.1:1": "absent"}}])
def test_a_missing_credential_helper_is_named(tmp_path, monkeypatch, config):
    (tmp_path / "config.json").write_text(json.dumps(config))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    said = vialscope("image", "build", "--base", "127.0.0.1:1/never-reached", expect=1).err
    assert "docker-credential-absent not installed" in " ".join(said.split())
    assert "config.json" in said
