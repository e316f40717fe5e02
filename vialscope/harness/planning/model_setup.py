"""Prices, the judge and the model pool of a run, as `run`, `grade` and `classify` all set them up."""

from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import aclosing, asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from vialscope.errors import InputError
from vialscope.grader.grading import Grader
from vialscope.harness.local_state import recall
from vialscope.harness.planning.default_models import default_classifiers, default_judge
from vialscope.harness.planning.experiment import Experiment
from vialscope.models.catalog import retirement, split_name
from vialscope.models.metering.billing import ASSUMED_PRICE, Billing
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


def choose_judge(
    given: ModelSpec | None, store: Store | None, solvers: Sequence[ModelSpec] = ()
) -> ModelSpec | None:
    """None is the rules."""
    if given is None and store and (present := judge_of(store)):
        given = ModelSpec(model=present)
    spec = recall(store, "judge", given) if given else default_judge(solvers)
    return None if spec.model.lower() == RULES else spec


def choose_classifiers(experiment: Experiment, store: Store) -> list[ModelSpec]:
    """The classifier, then any fallback. By default the run goes to no provider that has not seen it."""
    earlier: list[Any] = [one.settings["models"] for one in store.invocations() if one.command == "classify"]
    last = earlier[-1][0]["name"] if earlier else None
    usual = default_classifiers(_models_used(store))
    if experiment.classifier:
        chosen = [recall(store, "classifier", experiment.classifier)]
    elif last and not (usual and (last == usual[0].model or retirement(last))):
        chosen = [recall(store, "classifier", ModelSpec(model=last))]
    elif not (chosen := usual):
        raise InputError("none of the run's providers has a default classifier; name one with -m MODEL")
    fallback = experiment.classifier_fallback
    return [chosen[0], fallback] if fallback and fallback != chosen[0] else chosen


def _models_used(store: Store) -> list[ModelSpec]:
    specs = []
    for role, model in store.query(
        "SELECT DISTINCT role, model FROM calls WHERE role IN ('solver', 'judge')"
    ):
        with suppress(InputError):  # where it was served is not known here
            specs.append(recall(store, role, ModelSpec(model=model)))
    return specs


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
    """Whether every model's cost will be known. Says what a lacking price does to the caps."""
    solvers = list(solvers)
    specs = [*solvers, *others]
    models = dict.fromkeys(spec.model for spec in specs)
    given = _tables(experiment.prices)
    if given and set(map(split_name, given)).isdisjoint(map(split_name, models)):
        warn(f"the prices given are not used: they name none of the models, which are {', '.join(models)}")
    for model in models:
        if retired := retirement(model):
            warn(retired)
    unpriced = {spec.model: spec for spec in specs if not Billing(spec, prices).cost_is_known}
    advice = "give one with --prices FILE (0 for a model that costs you nothing)"
    for model, spec in unpriced.items():
        lack = f"there is no price for {model}"
        if spec in solvers and experiment.has_explicit("max_attempt_cost"):
            raise InputError(f"{lack}, so --max-attempt-cost can't be enforced; {advice}")
        if experiment.max_cost is None:
            continue
        if Billing(spec, prices).is_local:
            warn(f"{lack}, and its address is private, so the budget does not limit it; {advice}")
        else:
            warn(
                f"{lack}, so the budget counts it at ${ASSUMED_PRICE.input:g} a million input tokens and "
                f"${ASSUMED_PRICE.output:g} a million output tokens; {advice}"
            )
    return not unpriced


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
