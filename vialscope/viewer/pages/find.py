"""The search of `vialscope find`. Each attempt opens at the step that matches."""

import shlex
from collections.abc import Mapping
from urllib.parse import urlencode

from vialscope.analysis.behaviour.kinds import BEHAVIOURS
from vialscope.analysis.behaviour.search import Hit, Query, SearchResults
from vialscope.errors import InputError
from vialscope.viewer.pages.context import PAGE_SIZE, PageContent, PageContext, Pagination
from vialscope.viewer.urls import address

_FIELDS = ("text", "arm", "outcome", *BEHAVIOURS)  # a behaviour's value is "yes" or "no"


class SearchForm:
    def __init__(self, run: str, query: Mapping[str, str]) -> None:
        self.run = run
        self.values = {name: query[name] for name in _FIELDS if query.get(name)}
        self.query = Query(
            text=self.values.get("text"),
            did=tuple(name for name in BEHAVIOURS if query.get(name) == "yes"),
            did_not=tuple(name for name in BEHAVIOURS if query.get(name) == "no"),
            arms=(query["arm"],) if "arm" in self.values else (),
            right={"right": True, "wrong": False}.get(query.get("outcome", "")),
        )

    def address(self, page: int | None = None) -> str:
        return address("/find", run=self.run, page=page, **self.values)

    def address_of(self, hit: Hit, step: int | None = None) -> str:
        step = step or hit.first_step
        match = hit.excerpt.match if hit.excerpt else None
        found, attempt_id = urlencode(self.values), hit.result.attempt.id
        page = address("/attempt", run=self.run, id=attempt_id, found=found, whole=step, match=match)
        return f"{page}#step-{step}" if step else page

    async def results(self, context: PageContext) -> SearchResults | InputError | None:
        """None for an empty form."""
        if not self.values:
            return None
        runs = context.runs
        run = runs.snapshot.value.study.runs[self.run]
        return await runs.attempt_searches.find(runs.folders[self.run], run, self.query)


async def find_page(context: PageContext) -> PageContent:
    form, runs = SearchForm(context.run, context.query), context.runs
    snapshot = await runs.snapshot.get()
    found = await form.results(context)
    results = found if isinstance(found, SearchResults) else None
    values = {
        "run": form.run,
        "data": snapshot.study.runs[form.run],
        "form": form,
        "arms": [(name, name) for name in snapshot.study.runs[form.run].arms],
        "behaviours": BEHAVIOURS,
        "refusal": None if results else found,
        "results": results,
        "pagination": Pagination(results.hits if results else [], context.number("page"), PAGE_SIZE),
        "command": _command(str(runs.folders[form.run]), form.query, runs.options.verdicts),
    }
    return PageContent("find.html", "Find attempts", values, runs.snapshot.is_stale)


def _command(folder: str, query: Query, verdicts: str | None) -> str:
    flags = {
        "--text": [query.text] if query.text else [],
        "--did": query.did,
        "--did-not": query.did_not,
        "--arm": query.arms,
        "--verdicts": [verdicts] if verdicts else [],
    }
    words = [word for flag, values in flags.items() for value in values for word in (flag, value)]
    outcome = {True: ["--right"], False: ["--wrong"], None: []}[query.right]
    return shlex.join(["vialscope", "find", folder, *words, *outcome])
