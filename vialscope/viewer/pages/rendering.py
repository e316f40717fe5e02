"""From a page's values to its HTML."""

import functools
import shlex
from datetime import datetime

import jinja2

from vialscope import formatting
from vialscope.analysis.study import marked
from vialscope.grader.failure_modes.schemes import mode_name
from vialscope.records import RULES, STAND_IN, USER
from vialscope.viewer import urls
from vialscope.viewer.pages import filters
from vialscope.viewer.pages.context import PageContent, PageContext
from vialscope.viewer.pages.templating import make_environment
from vialscope.viewer.selection.task_filter import is_overruled
from vialscope.viewer.trajectory import step_text
from vialscope.viewer.trajectory.outline import ENTRY_KINDS
from vialscope.viewer.trajectory.timeline import spend_of


def render(page: PageContent, context: PageContext, tag: str) -> str:
    runs = context.runs
    problems = dict.fromkeys(
        work.problem for work in (runs.snapshot, runs.audits, runs.figures) if work.problem
    )
    return (
        _environment()
        .get_template(page.template)
        .render(
            page.values,
            page=page,
            tag=tag,
            live=context.live,
            scored_by=runs.options.verdicts,
            run_names=list(runs.folders),
            problems=list(problems),
            has_stand_in=any(arm.arm.model == STAND_IN for arm in runs.snapshot.value.study.arms.values()),
        )
    )


def compile_templates() -> None:
    """So that no first visit pays for it."""
    for name in _environment().list_templates(extensions=["html"]):
        if name != "static_report.html":
            _environment().get_template(name)


@functools.cache
def _environment() -> jinja2.Environment:
    environment = make_environment()
    environment.auto_reload = False
    environment.globals.update(
        address=urls.address,
        attempt_address=urls.attempt_address,
        compare_address=urls.compare_address,
        selection_address=urls.selection_address,
        task_address=urls.task_address,
        file_address=urls.file_address,
        thumbnail_address=urls.thumbnail_address,
        Listing=urls.Listing,
        STATES=filters.STATES,
        state_of=filters.state_of,
        marked=marked,
        anchor=urls.anchor,
        is_overruled=is_overruled,
        ENTRY_KINDS=ENTRY_KINDS,
        folded=step_text.folded,
        exception_in=step_text.exception_in,
    )
    environment.filters.update(
        answer=filters.answer,
        reference=filters.reference,
        readable_output=step_text.readable_output,
        readable_arguments=step_text.readable_arguments,
        tokens=filters.tokens,
        cost=filters.cost,
        duration=filters.duration,
        seconds_taken=filters.seconds_taken,
        turns=filters.turns,
        accepted_range=formatting.accepted_range,
        percent=formatting.percent,
        p_value=formatting.p_value,
        how_edited=formatting.how_edited,
        dollars=formatting.dollars,
        shell_quoted=shlex.quote,
        spend=spend_of,
        moment=lambda at: f"{datetime.fromtimestamp(at):%Y-%m-%d %H:%M}",
        judge=lambda name: {USER: "you", RULES: "the offline rules"}.get(name, name),
        failure_mode=mode_name,
    )
    return environment
