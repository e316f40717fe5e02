"""`vialscope audit`."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from vialscope.cli.options import VerdictsBy
from vialscope.cli.process import collector_paused


class AuditFormat(Enum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


@collector_paused()
def audit(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="One or more run folders.")],
    form: Annotated[AuditFormat, typer.Option("--format", case_sensitive=False)] = AuditFormat.TABLE,
    prices: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Price the calls again from this TOML file, changing nothing."),
    ] = None,
    verdicts: VerdictsBy = None,
) -> None:
    """Show where every token and dollar went, in one run or several."""
    import json

    from vialscope.analysis.cost.audit import audit_runs
    from vialscope.analysis.render.csv import write_blocks_as_csv
    from vialscope.analysis.render.terminal import print_blocks
    from vialscope.analysis.tables.audit import audit_blocks
    from vialscope.cli.commands.report import open_runs
    from vialscope.cli.output import text_output
    from vialscope.models.metering.prices import read_prices
    from vialscope.terminal import console

    overrides = read_prices(prices.expanduser()) if prices else None
    with open_runs(runs) as stores:
        audited = audit_runs(stores, overrides, verdicts)
    if form is AuditFormat.JSON:
        print(json.dumps(audited.model_dump(mode="json"), indent=2))
    elif form is AuditFormat.CSV:
        with text_output(None) as out:
            write_blocks_as_csv(audit_blocks(audited), out)
    else:
        print_blocks(audit_blocks(audited), console())
