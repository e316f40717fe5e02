"""The prices that a command goes by, and what a missing one means for its caps."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from vialscope.errors import InputError
from vialscope.harness.planning.experiment import Experiment
from vialscope.models.catalog import retirement, split_name
from vialscope.models.metering.billing import ASSUMED_PRICE, Billing
from vialscope.models.metering.prices import PriceBook, read_prices
from vialscope.models.spec import ModelSpec
from vialscope.store.store import Store


def price_book(experiment: Experiment, store: Store | None) -> PriceBook:
    """Prices given now, over those that the run was given before, over litellm's table."""
    earlier = (store.setting("prices") if store else None) or {}
    now = _given_prices(experiment)
    replaced = set(map(split_name, now))  # under whichever of its names a model was priced before
    return PriceBook(
        {name: rates for name, rates in earlier.items() if split_name(name) not in replaced} | now
    )


def _given_prices(experiment: Experiment) -> dict[str, Any]:
    given = experiment.prices
    return read_prices(given) if isinstance(given, Path) else given or {}


def check_prices(
    experiment: Experiment,
    store: Store | None,
    solvers: Sequence[ModelSpec],
    others: Sequence[ModelSpec],
    warn: Callable[[str], None],
) -> bool:
    """Whether every model's cost will be known. Says what a missing price does to the caps."""
    prices, specs = price_book(experiment, store), [*solvers, *others]
    models = dict.fromkeys(spec.model for spec in specs)
    given = _given_prices(experiment)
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
