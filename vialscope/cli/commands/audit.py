import json
from typing import Annotated, Literal

from typer import Option

from vialscope.cli.options import NewPrices, RunFolders, VerdictsBy
from vialscope.cli.output import text_output
from vialscope.cli.process import collector_paused


@collector_paused()
def audit(
    runs: RunFolders,
    form: Annotated[Literal["table", "json", "csv"], Option("--format", case_sensitive=False)] = "table",
    prices: NewPrices = None,
    verdicts: VerdictsBy = None,
) -> None:
    """Show where every token and dollar went."""
    from vialscope.analysis.cost.audit import audit_runs
    from vialscope.analysis.render.csv import write_blocks_as_csv
    from vialscope.analysis.render.terminal import print_blocks
    from vialscope.analysis.tables.audit import audit_blocks
    from vialscope.models.metering.prices import read_prices
    from vialscope.store.folder import open_runs
    from vialscope.terminal import console

    overrides = read_prices(prices) if prices else None
    with open_runs(runs) as stores:
        audited = audit_runs(stores, overrides, verdicts)
    if form == "json":
        print(json.dumps(audited.model_dump(mode="json"), indent=2))
    elif form == "csv":
        with text_output(None) as out:
            write_blocks_as_csv(audit_blocks(audited), out)
    else:
        print_blocks(audit_blocks(audited), console())
