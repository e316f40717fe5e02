from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.grading import counted, located, picked, seeded
from vialscope.grader.kinds import ANSWER_KINDS
from vialscope.prompts import Prompts
from vialscope.records import Kind


@seeded
@given(st.text() | st.text("ABE(). ,-/^e019²٣\nor"))
def test_any_text_is_read_or_is_invalid_and_wrong(reply):
    picked(reply)
    for verdict in (counted(reply), located(reply)):
        assert verdict.valid is (verdict.reading is not None)
        assert verdict.valid or not verdict.correct


@pytest.mark.parametrize(
    "form",
    [
        *("<{}>", "<answer>{}</answer>", "<|begin_of_box|>{}<|end_of_box|>", "{}<|im_end|>"),
        '{{"answer": "{}"}}',
        "<think>Rice, or 10? Maybe [0, 0, 5, 5].</think>{}",
        "{}\nREASONING: Rice has 4, or maybe 5.",
        "{} (not counting the 2 at the edge)",
    ],
)
def test_what_a_model_wraps_its_answer_in_is_passed_over(form):
    assert picked(form.format("B")) == "Wheat"
    assert counted(form.format("11")).reading == "11"
    assert located(form.format("[10, 20, 110, 120]")).iou == 1


@pytest.mark.parametrize("kind", sorted(set(get_args(Kind)) - {"open"}))
def test_every_kind_has_its_rules_and_its_own_line_in_the_prompt(kind):
    def reply_form(kind):
        return Prompts().render("reply_form", kind=kind, confidence=False, size=None, shown_size=None)

    assert kind in ANSWER_KINDS
    assert reply_form(kind) != reply_form("open")
