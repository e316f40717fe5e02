"""Each runner's run of one workload, checked by its own results and by the provider's count."""

import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from benchmarks.measuring import CACHE, VIALSCOPE, FailedError, Measured, Provider, measure
from benchmarks.workload import MODEL, Workload
from vialscope.store.folder import open_run

PEERS = {"inspect": ("inspect-ai==0.3.298", "openai", "pillow"), "harbor": ("harbor==0.26.0",)}
_PROGRAMS = Path(__file__).with_name("programs")
# What a sandbox of ours gets. A sandbox is ended at once, where Compose would give it time to leave.
_SERVICE = {"network_mode": "none", "cpus": 1, "mem_limit": "2g", "stop_grace_period": "0s"}


@dataclass(frozen=True)
class Trial:
    workload: Workload
    tasks: Path
    brief: Path | None
    folder: Path  # empty, and this trial's own
    provider: Provider

    def measure(self, *command, **variables) -> Measured:
        ours = {"BRIEF": str(self.brief), "PYTHONPATH": str(_PROGRAMS)}
        return measure(command, self.folder, self.provider.environment | ours | variables)

    def require(self, right: int, calls: int) -> None:
        if right != self.workload.attempts:
            raise FailedError(f"only {right} of {self.workload.attempts} attempts were judged right")
        self.provider.require(calls)


def install(peer: str) -> None:
    """From PyPI, with its bytecode compiled, so that a first run is no slower than a later one."""
    home = _bin(peer).parent
    if not (home / "ready").exists():
        if not shutil.which("uv"):
            sys.exit("The peers are installed with uv: pip install uv")
        if subprocess.run(["uv", "venv", "--quiet", "--clear", "--python", "3.12", home]).returncode:
            sys.exit("The peers need Python 3.12: put python3.12 on PATH")
        flags = ["--quiet", "--native-tls", "--compile-bytecode", "--python", home]
        subprocess.run(["uv", "pip", "install", *flags, *PEERS[peer]], check=True)
        (home / "ready").touch()


def _bin(peer: str) -> Path:
    return CACHE / PEERS[peer][0].replace("==", "-") / "bin"


def vialscope(trial: Trial, sandbox: str = "docker", model: str = MODEL) -> Measured:
    work = trial.workload
    flags = ["-m", model, "--judge", work.judge, "-a", work.agent, "-k", work.rollouts, "-n", work.at_once]
    flags += ["--sandbox", sandbox, "--max-cost", "none", "--max-attempt-cost", "none", "-o", "run"]
    measured = trial.measure(*VIALSCOPE, "run", trial.tasks, *flags)
    rows = trial.measure(*VIALSCOPE, "export", "run", "--format", "jsonl").output.splitlines()
    with open_run(trial.folder / "run") as store:
        ledger = [(call.role, call.usage.input_tokens if call.usage else 0) for call in store.calls()]
    preflights = sum(role == "preflight" for role, _ in ledger)
    trial.require(sum(json.loads(row)["correct"] is True for row in rows), work.calls + preflights)
    counted, served = (len(ledger), sum(tokens for _, tokens in ledger)), trial.provider.stats()
    if counted != (served["requests"], served["tokens"]["input"]):
        raise FailedError(
            f"the ledger's calls and input tokens are {counted}, and the provider says {served}"
        )
    return measured


def bare_litellm(trial: Trial) -> Measured:
    measured = trial.measure(sys.executable, _PROGRAMS / "bare_litellm.py")
    trial.require(int(measured.output), trial.workload.calls)
    return measured


def with_no_model(trial: Trial, program: str) -> Measured:
    measured = trial.measure(sys.executable, _PROGRAMS / program)
    trial.require(int(measured.output), 0)
    return measured


def inspect(trial: Trial) -> Measured:
    work, brief = trial.workload, json.loads(trial.brief.read_text())
    service = {"image": brief["sandbox_image"], "x-local": True, "command": "tail -f /dev/null", "init": True}
    compose = {"services": {"default": service | {"working_dir": "/tmp"} | _SERVICE}}
    (trial.folder / "compose.yaml").write_text(json.dumps(compose))
    shutil.copy(_PROGRAMS / "inspect_task.py", trial.folder)
    limits = [f"--max-{what}={work.at_once}" for what in ("connections", "samples", "sandboxes")]
    flags = ["--model", MODEL, "-M", "responses_api=false", "--epochs", work.rollouts, "--display", "plain"]
    measured = trial.measure(_bin("inspect") / "inspect", "eval", "inspect_task.py", *flags, *limits)
    right = trial.measure(_bin("inspect") / "python", "inspect_task.py", *trial.folder.glob("logs/*.eval"))
    trial.require(int(right.output), work.calls)
    return measured


def harbor(trial: Trial) -> Measured:
    work, brief = trial.workload, json.loads(trial.brief.read_text())
    for task in brief["tasks"]:
        home = trial.folder / "tasks" / task["id"]
        (home / "environment").mkdir(parents=True)
        (home / "tests").mkdir()
        shutil.copy(task["image"], home / "environment" / "image.png")
        (home / "instruction.md").write_text(brief["agent_prompt"])
        (home / "tests" / "test.sh").touch()  # every task needs one, though the verifier takes its place
        (home / "task.toml").write_text(
            f'[metadata]\nanswer = "{task["answer"]}"\n'
            f'[environment]\ndocker_image = "{brief["sandbox_image"]}"\nworkdir = "/tmp"\n'
        )
    (trial.folder / "compose.yaml").write_text(json.dumps({"services": {"main": _SERVICE}}))
    flags = ["--agent", "harbor_agent:Loop", "--verifier", "harbor_agent:Judge", "-m", MODEL]
    flags += ["-k", work.rollouts, "-n", work.at_once, "--extra-docker-compose", "compose.yaml"]
    measured = trial.measure(_bin("harbor") / "harbor", "run", "-p", "tasks", *flags, "--quiet")
    results = [json.loads(path.read_text()) for path in trial.folder.glob("jobs/*/*/result.json")]
    rewards = [(result["verifier_result"] or {}).get("rewards") for result in results]
    trial.require(rewards.count({"reward": 1}), work.calls)
    return measured
