"""One answer at a time for the user's verdict, with nothing that shows the judge's, or whose answer it is."""

from aiohttp import web

from vialscope.analysis.metrics.blind_check import TaskAnswer, serving_order
from vialscope.errors import InputError
from vialscope.store.results import blind_verdicts
from vialscope.viewer.pages.context import PageContent, PageContext
from vialscope.viewer.state.snapshot import RunSnapshot
from vialscope.viewer.urls import address, anchor


async def blind_check_page(context: PageContext) -> PageContent:
    snapshot = await context.runs.snapshot.get()
    run, order = snapshot.study.runs[context.run], snapshot.cached(_serving_order, context.run)
    # From the store, since a large run's snapshot may not have the last verdict yet.
    given = blind_verdicts(context.runs.store(context.run))
    served = set(order)
    checked = [answer for answer in given if answer in served]
    current = answer_on(context) if "answer" in context.query else None
    following = next((answer for answer in order if answer not in given and answer != current), None)
    if current is None and following:
        # The address names the answer, so that a live run can't change it under the user's hand.
        raise web.HTTPSeeOther(_address(context, following))
    before = checked[: checked.index(current)] if current in checked else checked
    values = {
        "run": context.run,
        "task": run.tasks[current[0]] if current else None,
        "candidate": current[1] if current else None,
        "own_verdict": given.get(current) if current else None,
        "here": _address(context, current),
        "next": _address(context, following),
        "previous": _address(context, before[-1]) if before else None,
        "checked": len(checked),
        "answers": len(order),
    }
    return PageContent("blind_check.html", "Check the judge", values)


def _serving_order(snapshot: RunSnapshot, run: str) -> list[TaskAnswer]:
    return serving_order(snapshot.study.runs[run])


def answer_on(context: PageContext) -> TaskAnswer:
    run = context.runs.snapshot.value.study.runs[context.run]
    for answer in run.verdicts.get(run.judge, {}):
        if anchor(*answer) == context.query.get("answer"):
            return answer
    raise InputError(f"{context.run} has no such answer to check")


def _address(context: PageContext, answer: TaskAnswer | None) -> str:
    return address("/check", run=context.run, answer=anchor(*answer) if answer else None)
