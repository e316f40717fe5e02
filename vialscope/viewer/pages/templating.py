"""The Jinja environment of the viewer and the HTML report, and the filters that word their values."""

import base64
import functools
import re
import shlex
from datetime import datetime
from string import ascii_uppercase

import jinja2
from markupsafe import Markup

from vialscope import formatting
from vialscope.analysis.cost.money import cost_bound, cost_of, ratio, tokens_bound, tokens_of
from vialscope.analysis.render.widths import split_to_fit
from vialscope.analysis.study import display_name
from vialscope.analysis.tables.table import Remarks
from vialscope.grader.failure_modes.schemes import mode_name
from vialscope.records import RULES, USER, Attempt, Result, Spend, Task
from vialscope.terminal import printable
from vialscope.viewer import urls
from vialscope.viewer.state.attempt_states import STATES, is_overruled, state_of
from vialscope.viewer.trajectory import step_text
from vialscope.viewer.trajectory.timeline import spend_of


@functools.cache
def environment() -> jinja2.Environment:
    loaders = [jinja2.PackageLoader("vialscope.viewer", folder) for folder in ("templates", "assets")]
    jinja = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        auto_reload=False,
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_spelled_out,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.tests["remarks"] = lambda block: isinstance(block, Remarks)
    jinja.globals.update(
        urls=urls,
        step_text=step_text,
        STATES=STATES,
        state_of=state_of,
        is_overruled=is_overruled,
        display_name=display_name,
    )
    jinja.filters.update(
        accepted_range=formatting.accepted_range,
        answer=_answer,
        base64=lambda data: base64.b64encode(data).decode(),
        breakable=_breakable,
        cost=_cost,
        cost_in_prose=lambda spend: _cost(spend) if spend.cost_is_known else f"cost {_cost(spend)}",
        counted=formatting.counted,
        dollars=formatting.dollars,
        duration=_duration,
        failure_mode=mode_name,
        describe_fork=formatting.describe_fork,
        describe_imported=formatting.describe_imported,
        judge=lambda name: {USER: "you", RULES: "the offline rules"}.get(name, name),
        moment=lambda at: f"{datetime.fromtimestamp(at):%Y-%m-%d %H:%M}",
        p_value=formatting.p_value,
        percent=formatting.percent,
        reference=_reference,
        shell_quoted=shlex.quote,
        shortened=formatting.shortened,
        spend=spend_of,
        split_to_fit=split_to_fit,
        tokens=_tokens,
        turns=_turns,
        whole=formatting.whole,
        describe_abandoned=formatting.describe_abandoned,
    )
    return jinja


def _spelled_out(value: object) -> object:
    """Control characters and bidirectional overrides could hide or reorder what a model wrote."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _breakable(name: str) -> Markup:
    """A long name may wrap after its separators, so that it need not break in the middle of a word."""
    return Markup("<wbr>").join(re.split(r"(?<=[/:_+])(?=\w)", printable(name)))


def _answer(result: Result, task: Task) -> str:
    """A choice reads as its letter and its option, whichever of them the model wrote."""
    reading = result.verdict.reading if result.verdict else None
    return _lettered(reading, task) if reading in task.choices else result.attempt.candidate or ""


def _reference(task: Task) -> str:
    return _lettered(task.answer, task) if task.answer in task.choices else task.reference


def _lettered(option: str | None, task: Task) -> str:
    return f"{ascii_uppercase[task.choices.index(option)]}. {option}"


def _tokens(spend: Spend, attempts: int = 1) -> str:
    if not spend.calls:
        return formatting.NOT_APPLICABLE
    return formatting.tokens(ratio(tokens_of(spend), attempts), tokens_bound(spend))


def _cost(spend: Spend, attempts: int = 1) -> str:
    if not spend.calls:
        return formatting.NOT_APPLICABLE
    return formatting.dollars(ratio(cost_of(spend), attempts), cost_bound(spend))


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return formatting.NOT_APPLICABLE
    if seconds < 59.95:
        return f"{max(1, seconds * 1000):.0f} ms" if 0 < seconds < 0.0995 else f"{max(0, seconds):.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def _turns(attempt: Attempt) -> str:
    return formatting.whole(None if attempt.is_waiting or attempt.imported else attempt.activity.turns)
