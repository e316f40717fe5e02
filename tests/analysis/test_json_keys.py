"""A key that has shipped stays for good, so none may ship without its line in the docs."""

import re
from pathlib import Path

import pytest

from vialscope.analysis.cost.audit import Audit
from vialscope.analysis.exports.rows import AttemptRow
from vialscope.analysis.report.schema import Report

PAGE = (Path(__file__).parents[2] / "docs" / "output.md").read_text(encoding="utf-8")
OF_REPORT, _, OF_AUDIT = PAGE.partition("## The report")[2].partition("## The audit")
OF_A_ROW = PAGE.partition("## An exported row")[2].partition("## The report")[0]
OF_A_SUM = OF_AUDIT.partition("### A sum of calls")[2].partition("A **breakdown**")[0]


@pytest.mark.parametrize(
    ("record", "text"),
    [(Report, OF_REPORT + OF_A_SUM), (Audit, OF_AUDIT), (AttemptRow, OF_A_ROW)],
    ids=["report", "audit", "row"],
)
def test_the_docs_list_every_key_and_no_other(record, text):
    schema = record.model_json_schema(mode="serialization")
    keys = {key for shape in (schema, *schema.get("$defs", {}).values()) for key in shape["properties"]}
    assert set(re.findall(r"`(\w+)`", text)) == keys
