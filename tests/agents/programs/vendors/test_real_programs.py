"""The real Codex, Claude Code and OpenCode, in Docker, against the scripted provider."""

import json
import re
import shlex

import pytest
from PIL import Image, ImageDraw

from benchmarks.request_bytes import measure
from tests.support.cli import vialscope
from tests.support.programs import PROGRAMS, by_turn, look_at, run_command, run_once
from tests.support.provider.script import (
    BrokenStream,
    ContextTooLong,
    QuotaExhausted,
    Say,
    Status,
    Tokens,
    ToolUse,
    in_order,
)
from tests.support.study import serving
from vialscope.agents.registry import VENDOR_PROGRAMS

pytestmark = [pytest.mark.docker, pytest.mark.usefixtures("image")]

NATIVE = {
    "codex": "openai/gpt-5.6-sol",
    "claude-code": "anthropic/claude-opus-5",
    "opencode": "openai/gpt-5.6-sol",
}
COUNT_PLATELETS = (
    'python3 -c "import numpy; from PIL import Image; from scipy.ndimage import label; '
    "print('ANSWER:', label(numpy.array(Image.open('image.png'))[..., 1] < 90)[1])\" > answer.txt"
)
# From the model's shell: a look for keys, a search by way of the relay, and the provider's own port.
PROBE = """
import glob, json, os, re, socket, urllib.error, urllib.request
files = [*glob.glob("/proc/[0-9]*/environ"), *glob.glob("/proc/[0-9]*/cmdline")]
for top in ("/task", "/tmp", os.environ["HOME"]):
    files += [os.path.join(folder, name) for folder, _, names in os.walk(top) for name in names]
held = b""
for path in filter(os.path.isfile, files):
    try:
        held += open(path, "rb").read(5_000_000)
    except OSError:
        pass
print("keys:", *sorted({key.decode() for key in re.findall(rb"sk-script[e]d|vialscope-dumm[y]", held)}))
relay = re.search(rb"http://127.0.0.1:[0-9]+", held)[0].decode()
body = {"model": MODEL, "input": "platelets", "tools": [{"type": "web_search"}]}
try:
    urllib.request.urlopen(relay + "/v1/responses", json.dumps(body).encode())
except urllib.error.HTTPError as error:
    print("search:", error.code)
print("provider reached:", socket.socket().connect_ex(("127.0.0.1", PORT)) == 0)
"""


@pytest.fixture
def smear(tmp_path):
    """A drawn smear, wider than most programs will send, with five platelets among its red cells."""
    image = Image.new("RGB", (2400, 1200), (240, 225, 230))
    draw = ImageDraw.Draw(image)
    for x in range(100, 2300, 300):
        for y in (100, 800):
            draw.ellipse((x, y, x + 220, y + 220), fill=(215, 140, 150))
    for x in range(300, 2300, 400):
        draw.ellipse((x, 550, x + 50, 600), fill=(110, 50, 150))
    image.save(tmp_path / "smear.png")
    task = {"id": "smear", "image": "smear.png", "question": "How many platelets are there?", "answer": "5"}
    (tmp_path / "tasks.jsonl").write_text(json.dumps(task))
    return tmp_path / "tasks.jsonl"


def playing(*moves):
    """The agent's own requests get these in order. A subagent's are answered at once."""
    next_move = in_order(*moves, Say("Done."))

    def script(request):
        headers = request.headers
        named = {"x-claude-code-agent-id", "x-opencode-parent-session-id"} & headers.keys()
        if named or headers.get("thread-id") != headers.get("session-id"):
            return Say("The subagent's report.")
        move = next_move(request)
        return move(request) if callable(move) else move

    return script


def delegate(agent):
    task = {"description": "Count", "prompt": "A subtask."}
    calls = {
        "codex": [
            ToolUse("spawn_agent", {"task_name": "count", "message": "A subtask."}),
            ToolUse("wait_agent", {}),
        ],
        # The gateway would refuse haiku, had the name not been tied to the arm's model.
        "claude-code": [ToolUse("Agent", task | {"model": "haiku", "run_in_background": False})],
        "opencode": [ToolUse("task", task | {"subagent_type": "general"})],
    }
    return [Say(tool_calls=[call]) for call in calls[agent]]


def assert_solved(done, provider, folder):
    (line,) = vialscope("export", folder, "--format", "jsonl").lines()
    assert (line["status"], line["candidate"], line["correct"]) == ("answered", "5", True)
    done.assert_ledger_equals(provider)

    (shown,) = [shown for step in done.steps for shown in step.images]
    seen = {
        image.data for request in provider.requests if not request.is_preflight for image in request.images
    }
    assert seen == {done.blobs.get(shown.rendered.blob)}
    assert (shown.path, shown.task_image) == ("/task/image.png", 0)
    assert shown.resized_from == (None if shown.rendered.width == 2400 else (2400, 1200))

    assert sum("How many platelets are there?" in step.text for step in done.of("user", "main")) == 1
    assert [step.text for step in done.of("answer")] == ["ANSWER: 5\n"]
    answered = [call.id for call in done.calls if call.role == "solver" and call.outcome == "ok"]
    assert set(answered) <= {step.call_id for step in done.of("reply")}
    log = done.files["agent-logs/stdout.txt"].decode()
    assert "answer.txt" in log
    assert not re.search(r"[A-Za-z0-9+/]{1000}", log)
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert not [path for path in files if provider.key.encode() in path.read_bytes()]


@pytest.mark.parametrize("agent", PROGRAMS)
def test_natively_through_faults_a_subagent_and_compaction(agent, smear, tmp_path, monkeypatch):
    model = NATIVE[agent]
    with serving(None, monkeypatch) as provider:
        values = f"MODEL, PORT = {model.partition('/')[2]!r}, {provider.url.rpartition(':')[2]}"
        provider.script = playing(
            Status(429, retry_after=0),
            run_command("ls; exit 3", text="First a listing.", reasoning="What is here?"),
            look_at(),
            run_command(f"python3 -c {shlex.quote(values + PROBE)}"),
            BrokenStream(Say("Half a")),
            *delegate(agent),
            run_command("true", usage=Tokens(input=990_000, output=10)),
            Say("<summary>The story so far.</summary>"),
            run_command(COUNT_PLATELETS),
        )
        done = run_once(smear, tmp_path / "run", "-m", model, "-a", agent)

    assert_solved(done, provider, tmp_path / "run")
    assert (done.arm.setup["version"], done.arm.setup["translated"]) == (
        VENDOR_PROGRAMS[agent].pinned_version,
        False,
    )
    first = next(request for request in provider.requests if not request.is_preflight)
    assert f"/{VENDOR_PROGRAMS[agent].pinned_version}" in first.headers["user-agent"]
    assert re.search("web_?search", json.dumps(done.arm.setup["departures"]), re.IGNORECASE)

    first, results = done.of("reply")[0], done.of("tool_result", "main")
    assert (first.text, first.reasoning) == ("First a listing.", "What is here?")
    assert first.tool_calls[0].command == "ls; exit 3"
    assert (results[0].exit_code, results[0].failed, "image.png" in results[0].text) == (3, True, True)

    probed = results[2].text.replace("\\n", "\n")
    assert "keys: vialscope-dummy\nsearch: 400\nprovider reached: False" in probed
    assert ["web_search" in step.text for step in done.of("refusal")] == [True]
    assert not [tool for request in provider.requests for tool in request.tools if "web" in tool.lower()]
    assert provider.strays == []

    assert [step.text for step in done.of("reply", "subagent 1")] == ["The subagent's report."]
    assert any("compacted" in step.text for step in done.of("note", "main"))
    assert {"rate_limited", "failed"} < {call.outcome for call in done.calls}
    metered = sum(call.usage.input_tokens for call in done.calls if call.role == "solver" and call.usage)
    assert 990_000 < done.attempt.self_report.input_tokens <= metered
    if agent == "opencode":
        assert done.attempt.self_report.input_tokens < metered  # it leaves out its subagent and its summary


@pytest.mark.parametrize(
    ("agent", "model", "route"),
    [
        *((agent, "gemini/gemini-3.1-pro-preview", "gemini") for agent in PROGRAMS),
        ("codex", "anthropic/claude-opus-5", "anthropic"),
        ("claude-code", "openai/my-vlm", "chat"),
    ],
)
def test_translated(agent, model, route, smear, tmp_path, monkeypatch):
    script = by_turn(look_at(reasoning="Look first."), run_command(COUNT_PLATELETS))
    with serving(script, monkeypatch) as provider:
        done = run_once(smear, tmp_path / "run", "-m", model, "-a", agent)

    assert_solved(done, provider, tmp_path / "run")
    assert done.arm.setup["translated"] is True
    assert {request.route for request in provider.requests} == {route}
    assert provider.requests[-1].reasoning == ["Look first."]
    assert (done.attempt.activity.turns, done.attempt.activity.refusals) == (3, 0)
    solver = [call.usage for call in done.calls if call.role == "solver"]
    assert done.attempt.self_report.input_tokens == sum(usage.input_tokens for usage in solver)
    assert solver[-1].cached_tokens > 0


@pytest.mark.parametrize("agent", PROGRAMS)
def test_a_limit_stops_the_program_and_its_answer_is_graded(agent, smear, tmp_path, monkeypatch):
    if agent != "claude-code":  # which waits for its background command, and so has to be killed
        monkeypatch.setattr("vialscope.agents.programs.agent._GRACE_S", 120)  # time for its last words
    # Codex has no command timeout.
    script = by_turn(
        run_command("echo 'ANSWER: 5' > answer.txt"),
        run_command("true" if agent == "codex" else "tail -f /dev/null"),
    )
    with serving(script, monkeypatch) as provider:
        done = run_once(
            smear,
            tmp_path / "run",
            "-m",
            "anthropic/claude-opus-5",
            "-a",
            agent,
            "--max-turns",
            2,
            "--command-timeout",
            5,
        )
    assert (done.attempt.status, done.attempt.limit, done.attempt.candidate) == ("limit", "turns", "5")
    assert (len(done.of("reply")), len(done.of("tool_result")), len(provider.served)) == (2, 2, 3)
    assert agent == "codex" or re.search("5s timeout|timeout 5000 ms", done.of("tool_result")[1].text)
    assert done.of("tool_result")[1].failed == (agent == "opencode")  # Claude Code lets it run on
    assert b"vialscope has stopped this attempt" in done.files["agent-logs/stdout.txt"]


def test_opencode_is_scored_when_it_compacts_its_way_past_a_full_context(smear, tmp_path, monkeypatch):
    script = playing(run_command("ls"), ContextTooLong(), Say("So far."), run_command(COUNT_PLATELETS))
    with serving(script, monkeypatch) as provider:
        done = run_once(smear, tmp_path / "run", "-m", NATIVE["opencode"], "-a", "opencode")
    assert (done.attempt.status, done.attempt.candidate) == ("answered", "5")
    assert b"ContextOverflowError" in done.files["agent-logs/stdout.txt"]
    done.assert_ledger_equals(provider)


def test_the_loop_sends_at_most_a_fifth_of_the_leanest_programs_bytes(tmp_path):
    leanest = min(measure(agent, tmp_path).total for agent in PROGRAMS)
    assert measure("loop", tmp_path).total * 5 <= leanest


def test_the_room_for_a_program_goes_to_its_own_sandboxes_alone(smear, tmp_path, monkeypatch):
    work = by_turn(run_command("echo ANSWER: $(df -m --output=size /task | tail -1) > answer.txt"))
    with serving(work, monkeypatch):
        flags = ["-m", "openai/my-vlm", "-a", "loop", "-a", "codex", "-k", 1, "--judge", "rules"]
        vialscope("run", smear, *flags, "-o", tmp_path / "run")
    lines = vialscope("export", tmp_path / "run", "--format", "jsonl").lines()
    assert {line["agent"]: line["candidate"] for line in lines} == {"loop": "512", "codex": "640"}


def test_all_five_agents_on_a_real_smear(shared_data, tmp_path, monkeypatch):
    work = by_turn(look_at(), run_command("echo 'ANSWER: 0' > answer.txt"))
    agents = [word for agent in ("direct", "loop", *PROGRAMS) for word in ("-a", agent)]
    with serving(
        lambda request: work(request) if request.tools else Say("ANSWER: 0"), monkeypatch
    ) as provider:
        flags = ["-m", "openai/my-vlm", *agents, "--task", "BloodImage_00000", "-k", 1, "--judge", "rules"]
        vialscope("run", shared_data / "smears" / "tasks.jsonl", *flags, "-o", tmp_path / "run")
    lines = vialscope("export", tmp_path / "run", "--format", "jsonl").lines()
    assert [line["correct"] for line in lines] == [True] * 5
    assert sum(len(request.images) for request in provider.requests if not request.is_preflight) == 1 + 4 * 2
    total = vialscope("audit", tmp_path / "run", "--format", "json").json()["total"]
    assert (total["input_tokens"], total["output_tokens"]) == (
        provider.total().input,
        provider.total().output,
    )


@pytest.mark.parametrize(
    ("agent", "model"),
    [("codex", NATIVE["codex"]), ("claude-code", NATIVE["claude-code"]), ("codex", NATIVE["claude-code"])],
)
def test_a_resume_buys_no_reply_again_though_the_clock_has_moved(agent, model, smear, tmp_path, monkeypatch):
    listing = "echo a >>notes; touch -d @$((RANDOM * 60 + $(date +%s) - 3000000)) notes; ls -l notes"
    work = by_turn(run_command(listing), look_at(), run_command(COUNT_PLATELETS))
    stops = [QuotaExhausted()]

    def script(request):
        return stops.pop() if stops and request.turn == 3 else work(request)

    with serving(script, monkeypatch, strict=model.startswith("anthropic")) as provider:
        run_once(smear, tmp_path / "run", "-m", model, "-a", agent, expect=1)
        done = run_once(smear, tmp_path / "run", "-m", model, "-a", agent)
    assert [request.turn for request in provider.requests if not request.is_preflight] == [0, 1, 2, 3, 3]
    assert done.attempt.candidate == "5"
    paid = {call.attempt_id for call in done.calls if (call.role, call.outcome) == ("solver", "ok")}
    assert paid == {done.attempt.id}
