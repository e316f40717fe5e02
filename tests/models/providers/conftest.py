import json
from dataclasses import dataclass

import pytest

from tests.support.cli import vialscope
from tests.support.provider.script import Tokens
from tests.support.provider.server import ScriptedProvider
from tests.support.study import write_tasks
from vialscope.store.folder import open_run


@dataclass
class Recorded:
    """What one command printed and stored, beside what the provider saw."""

    provider: ScriptedProvider
    printed: str
    rows: list[dict]  # of `vialscope export`
    ledger: list

    @property
    def calls(self):
        return [call for call in self.ledger if call.role == "solver"]

    @property
    def requests(self):
        return [request for request in self.provider.requests if not request.is_preflight]

    @property
    def statuses(self):
        return [row["status"] for row in self.rows]

    @property
    def cost(self):
        return pytest.approx(sum(call.cost_usd for call in self.calls))

    def assert_ledger_equals_the_provider_s_count(self):
        """A row for each request. Usage that arrived is exact; the rest is marked, and at most billed."""
        assert len(self.ledger) == len(self.provider.served)
        known = [_tokens(call.usage) for call in self.ledger if not call.usage_is_unknown]
        reported = [_tokens_of(served.tokens) for served in self.provider.served if served.tokens]
        assert sorted(known) == sorted(reported)
        counted = [_tokens(call.usage) for call in self.ledger if call.usage]
        billed = _tokens_of(self.provider.billed())
        assert all(
            sum(column) <= most for column, most in zip(zip(*counted, strict=True), billed, strict=True)
        )


def _tokens(usage):
    return usage.input_tokens, usage.output_tokens, usage.cached_tokens, usage.cache_write_tokens


def _tokens_of(tokens: Tokens):
    return tokens.input, tokens.output, tokens.cached, tokens.cache_write


def provider_of(model):
    prefix, _, name = model.partition("/")
    return prefix if name else "anthropic" if model.startswith("claude") else "openai"


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs `vialscope run` against the strict provider, with the key of the model's provider and no other."""

    def run(model, script, *arguments, expect=0, via=None, **options):
        folder = tmp_path / "run"
        with ScriptedProvider(script, strict=True, **options) as provider:
            address = via(provider.url) if via else provider.url
            for name, value in provider.environment(provider_of(model)).items():
                monkeypatch.setenv(name, value.replace(provider.url, address))
            finished = vialscope("run", *arguments, "-o", folder, expect=expect)
        assert (provider.rejected, provider.strays) == ([], [])
        with open_run(folder) as store:
            ledger, has_attempts = list(store.calls()), bool(list(store.attempts()))
        rows = vialscope("export", folder, "--format", "jsonl").lines() if has_attempts else []
        return Recorded(provider, finished.out + finished.err, rows, ledger)

    return run


@pytest.fixture
def study(tmp_path, command):
    """One arm, scored by rules. `settings` are the model's own, as in experiment.toml."""

    def run(model, script, agent="direct", *, tasks=1, size=(64, 48), flags=(), settings=None, **options):
        write_tasks(tmp_path, tasks, size)
        lines = ['tasks = "tasks.jsonl"', "[[models]]", f'model = "{model}"']
        for key, value in (settings or {}).items():
            named = (
                {f"{key}.{name}": item for name, item in value.items()}
                if type(value) is dict
                else {key: value}
            )
            lines += [f"{name} = {json.dumps(item)}" for name, item in named.items()]
        (tmp_path / "experiment.toml").write_text("\n".join(lines))
        usual = ["-a", agent, "-k", 1, "--judge", "rules", "--sandbox", "local"]
        return command(model, script, tmp_path / "experiment.toml", *usual, *flags, **options)

    return run
