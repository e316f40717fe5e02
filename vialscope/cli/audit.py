"""`vialscope audit`."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from vialscope.cli.collector import collector_paused
from vialscope.cli.options import VerdictsBy


class Format(Enum):
    TABLE = "table"
    JSON = "json"


@collector_paused()
def audit(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="The run folder.")],
    form: Annotated[Format, typer.Option("--format", case_sensitive=False)] = Format.TABLE,
    prices: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Price the run anew from this TOML file, changing nothing."),
    ] = None,
    verdicts: VerdictsBy = None,
) -> None:
    """Show where every token and dollar of a run went."""
    import json

    from vialscope.analysis.cost.audit import audit_of
    from vialscope.analysis.render.terminal import print_blocks
    from vialscope.analysis.tables.audit import audit_blocks
    from vialscope.models.metering.prices import read_prices
    from vialscope.store.folder import open_run
    from vialscope.terminal import console

    overrides = read_prices(prices.expanduser()) if prices else None
    with open_run(run.expanduser()) as store:
        audited = audit_of(store, overrides, verdicts)
    if form is Format.JSON:
        print(json.dumps(audited.model_dump(mode="json"), indent=2))
    else:
        print_blocks(audit_blocks(audited), console())
