"""All that the programs in programs/ need to know, since the peers' Pythons have no vialscope."""

import functools
import json
import re
import tempfile
from pathlib import Path

from benchmarks.measuring import VIALSCOPE, measure
from benchmarks.scripted_model import COMMANDS, reply_to
from benchmarks.workload import JUDGE, MODEL, Workload, tasks_of
from tests.support.provider.server import ScriptedProvider


@functools.cache
def _prompts() -> dict:
    """What vialscope sends in a run of one task, so that every runner sends the same."""
    work = Workload("loop", tasks=1, rollouts=1, at_once=1)
    flags = ["-m", MODEL, "--judge", JUDGE, "-k", 1, "--sandbox", "local", "-o", "run"]
    with (
        ScriptedProvider(functools.partial(reply_to, work=work)) as provider,
        tempfile.TemporaryDirectory() as home,
    ):
        measure([*VIALSCOPE, "run", tasks_of(work), *flags], Path(home), provider.environment())
    requests = [request for request in provider.requests if not request.is_preflight]
    direct = next(request for request in requests if not request.tools and request.images)
    agent = next(request for request in requests if request.tools)
    judged = [request for request in requests if request.wants_json][-1]
    case = judged.texts[-1].replace("{", "{{").replace("}", "}}")
    for tag, field in (("reference", "criterion"), ("candidate", "answer")):
        case = re.sub(rf"(?<=<{tag}>\n).*(?=\n</{tag}>)", f"{{{field}}}", case)
    return {
        "system": direct.system,
        "direct_prompt": direct.texts[-1],
        "agent_prompt": agent.texts[-1],
        "tools": agent.body["tools"],
        "judge_system": judged.system,
        "judge_prompt": case,
        "judge_format": judged.body["response_format"],
    }


def write_brief(folder: Path, workload: Workload, sandbox_image: str | None) -> Path:
    tasks = tasks_of(workload)
    rows = map(json.loads, tasks.read_text().splitlines())
    brief = {
        "agent": workload.agent,
        "rollouts": workload.rollouts,
        "at_once": workload.at_once,
        "tasks": [row | {"image": str(tasks.with_name(row["image"]))} for row in rows],
        "sandbox_image": sandbox_image,
        "commands": COMMANDS,
        "model": MODEL,
        "judge": workload.judge,
    }
    (folder / "brief.json").write_text(json.dumps(brief | _prompts()))
    return folder / "brief.json"
