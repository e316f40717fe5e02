import asyncio
import sys

import pytest

from vialscope.harness.running.background import run_in_background


@pytest.mark.timeout(60)
@pytest.mark.parametrize("moment", range(40))
def test_ctrl_c_at_any_point_of_the_wait_ends_the_work_and_returns(moment):
    """A KeyboardInterrupt can land between any two steps, such as just after a lock is taken."""
    events, tidied = iter(range(moment)), []

    def interrupt(frame, event, argument):
        if next(events, None) is None:
            raise KeyboardInterrupt

    async def work():
        try:
            await asyncio.Future()
        finally:
            tidied.append(True)

    with pytest.raises(KeyboardInterrupt):
        run_in_background(work, lambda: sys.setprofile(interrupt), tick_s=0.01)
    assert tidied == [True]
