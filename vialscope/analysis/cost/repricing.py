"""A finished run's calls at other prices."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from pydantic import JsonValue

from vialscope.analysis.cost.ledger import Tally
from vialscope.errors import InputError
from vialscope.models.catalog import split_name
from vialscope.models.metering.prices import PriceBook
from vialscope.records import Call, Price, RunData
from vialscope.store.store import Store


def new_prices(overrides: Mapping[str, JsonValue] | None, stores: Sequence[Store]) -> dict[str, Price]:
    """For those of the runs' models that a prices file names. The rest keep the prices they were run with."""
    if not overrides:
        return {}
    called = sorted(
        {model for store in stores for (model,) in store.query("SELECT DISTINCT model FROM calls")}
    )
    book, named = PriceBook(overrides), {split_name(model) for model in overrides}
    prices = {model: price for model in called if split_name(model) in named and (price := book.price(model))}
    if called and not prices:
        raise InputError(f"the prices file names none of the run's models, which are: {', '.join(called)}")
    return prices


def repriced(calls: Iterable[Call], prices: Mapping[str, Price]) -> Iterator[Call]:
    for call in calls:
        if call.billed and (price := prices.get(call.model)):
            yield call.model_copy(update={"price": price, "cost_usd": call.usage and price.cost(call.usage)})
        else:
            yield call


def repriced_run(run: RunData, calls: Iterable[Call], prices: Mapping[str, Price]) -> RunData:
    current = {result.attempt.id for result in run.results}
    by_attempt: dict[str | None, Tally] = defaultdict(Tally)
    overhead: dict[str, Tally] = defaultdict(Tally)
    for call in repriced(calls, prices):
        if call.role == "solver" and call.attempt_id in current:
            by_attempt[call.attempt_id] += Tally.of(call)
        else:
            overhead["abandoned" if call.role == "solver" else call.role] += Tally.of(call)
    results = [
        result if result.attempt.imported else replace(result, spend=by_attempt[result.attempt.id].spend())
        for result in run.results
    ]
    return replace(run, results=results, overhead={name: tally.spend() for name, tally in overhead.items()})
