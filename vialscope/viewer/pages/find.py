"""The search of `vialscope find`. Each attempt opens at the step that matches."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self
from urllib.parse import parse_qsl, urlencode

from vialscope.analysis.behaviour.kinds import BEHAVIOURS
from vialscope.analysis.behaviour.search import Hit, Query, SearchResults
from vialscope.errors import InputError
from vialscope.viewer.pages.attempts import PAGE_SIZE
from vialscope.viewer.pages.context import PageContent, PageContext, paginate
from vialscope.viewer.urls import address

_FIELDS = ("text", "arm", "outcome", *BEHAVIOURS)  # a behaviour's value is "yes" or "no"


@dataclass(frozen=True)
class SearchForm:
    run: str
    values: Mapping[str, str]

    @classmethod
    def of(cls, run: str, query: Mapping[str, str]) -> Self:
        return cls(run, {name: query[name] for name in _FIELDS if query.get(name)})

    @classmethod
    def unpacked(cls, run: str, packed: str) -> Self:
        return cls.of(run, dict(parse_qsl(packed)))

    @property
    def query(self) -> Query:
        values = self.values
        did, did_not = (
            tuple(name for name in BEHAVIOURS if values.get(name) == word) for word in ("yes", "no")
        )
        arms = (values["arm"],) if "arm" in values else ()
        return Query(
            values.get("text"),
            did,
            did_not,
            arms,
            {"right": True, "wrong": False}.get(values.get("outcome", "")),
        )

    def address(self, page: int | None = None) -> str:
        return address("/find", run=self.run, page=page, **self.values)

    def address_of(self, hit: Hit, step: int | None = None) -> str:
        step = step or hit.first_step
        match = hit.excerpt.match if hit.excerpt else None
        page = address(
            "/attempt",
            run=self.run,
            id=hit.result.attempt.id,
            found=urlencode(self.values),
            whole=step,
            match=match,
        )
        return f"{page}#step-{step}" if step else page

    async def findings(self, context: PageContext) -> SearchResults | InputError:
        runs = context.runs
        return await runs.searches.find(
            runs.folders[self.run], runs.snapshot.value.study.runs[self.run], self.query
        )


async def find(context: PageContext) -> PageContent:
    form, runs = SearchForm.of(context.run, context.query), context.runs
    snapshot = await runs.snapshot.get()
    found = await form.findings(context) if form.values else None
    findings = found if isinstance(found, SearchResults) else None
    values = {
        "run": form.run,
        "data": snapshot.study.runs[form.run],
        "form": form,
        "arms": [(name, name) for name in snapshot.study.runs[form.run].arms],
        "behaviours": BEHAVIOURS,
        "refusal": None if findings else found,
        "findings": findings,
        "pagination": paginate(findings.hits if findings else [], context.number("page"), PAGE_SIZE),
        "command": _command(str(runs.folders[form.run]), form.query, runs.options.verdicts),
    }
    return PageContent("find.html", "Find attempts", values, is_stale=runs.snapshot.is_stale)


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
