"""Records share their sets of given fields, so nothing may change one through a record."""

import copy
import pickle

import pytest
from pydantic import ValidationError

from vialscope.records import Limits


def test_no_way_of_changing_a_record_reaches_another():
    one, other = Limits(max_turns=1), Limits(max_turns=2)
    assert one.model_fields_set is other.model_fields_set

    for source in (one, copy.copy(one), pickle.loads(pickle.dumps(one))):
        for deep in (False, True):
            changed = source.model_copy(update={"timeout_s": 5}, deep=deep)
            assert changed.model_fields_set == {"max_turns", "timeout_s"}
    assert one.replace(timeout_s=5).timeout_s == 5
    with pytest.raises(ValidationError):
        one.timeout_s = 5

    assert other.model_fields_set == Limits(max_turns=3).model_fields_set == {"max_turns"}
