"""Prices, the judge and the pool of a run, as `run`, `grade` and `classify` all set them up."""

from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import aclosing, asynccontextmanager
from pathlib import Path
from typing import Any

from vialscope.errors import InputError
from vialscope.grader.grading import Grader
from vialscope.harness.planning.experiment import DEFAULT_JUDGE, Experiment
from vialscope.models.catalog import split_name
from vialscope.models.metering.prices import PriceBook, read_prices
from vialscope.models.pool import ModelPool
from vialscope.models.spec import ModelSpec
from vialscope.records import RULES
from vialscope.store.results import judge_of
from vialscope.store.store import Store

GivenPrices = Path | dict[str, Any] | None


def price_book(given: GivenPrices, store: Store | None) -> PriceBook:
    """Prices given now, over those that the run was given before, over litellm's table."""
    earlier = (store.setting("prices") if store else None) or {}
    now = _tables(given)
    replaced = set(map(split_name, now))  # under whichever of its names a model was priced before
    return PriceBook(
        {name: rates for name, rates in earlier.items() if split_name(name) not in replaced} | now
    )


def _tables(given: GivenPrices) -> dict[str, Any]:
    return read_prices(given) if isinstance(given, Path) else given or {}


def choose_judge(given: ModelSpec | None, store: Store | None) -> ModelSpec | None:
    """None is the rules. An endpoint never comes from the run folder, which may be a stranger's."""
    spec = given or ModelSpec(model=(judge_of(store) if store else None) or DEFAULT_JUDGE)
    return None if spec.model.lower() == RULES else spec


def refuse_another_basis(store: Store, grader: Grader) -> None:
    """Filling in a few verdicts must not turn, unasked, into paying for them all again."""
    present = store.setting("judge")
    if present and present["name"] != RULES and present["basis"] != grader.basis:
        raise InputError(
            f"{grader.name} judged this run with other prompts or parameters than it would get now. Give the "
            f"same experiment file or --prompts as before, or use --judge {grader.name} to grade it again."
        )


def check_prices(
    experiment: Experiment,
    prices: PriceBook,
    solvers: Iterable[ModelSpec],
    others: Iterable[ModelSpec],
    warn: Callable[[str], None],
) -> bool:
    """Whether every model has a price. A cap that was asked for and can't be held is refused."""
    solvers = list(solvers)
    specs = [*solvers, *others]
    models = dict.fromkeys(spec.model for spec in specs)
    given = _tables(experiment.prices)
    if given and set(map(split_name, given)).isdisjoint(map(split_name, models)):
        warn(f"the prices given are not used: they name none of the models, which are {', '.join(models)}")
    for model in models:
        if deprecation := prices.deprecation(model):
            warn(deprecation)
    unpriced = [spec for spec in specs if prices.price(spec.model, 0, spec.parameters) is None]
    if not unpriced:
        return True
    lack = f"there is no price for {', '.join(dict.fromkeys(spec.model for spec in unpriced))}"
    fix = "give one with --prices FILE (0 for a model that costs you nothing)"
    if experiment.has_explicit("max_cost"):
        raise InputError(f"{lack}, so --max-cost can't hold; {fix}, or use --max-cost none")
    if experiment.has_explicit("max_attempt_cost") and any(spec in solvers for spec in unpriced):
        raise InputError(f"{lack}, so --max-attempt-cost can't hold; {fix}")
    if experiment.max_cost is not None:
        warn(f"{lack}, so the default budget of ${experiment.max_cost:g} can't hold; {fix}")
    return False


@asynccontextmanager
async def open_model_pool(
    store: Store, prices: GivenPrices, max_cost_usd: float | None, concurrency: int
) -> AsyncIterator[ModelPool]:
    """For the run's one orchestrator."""
    book = price_book(prices, store)
    store.set_setting("prices", book.overrides)
    store.close_dangling_calls()
    async with aclosing(ModelPool(store, book, max_cost_usd, concurrency=concurrency)) as pool:
        yield pool
