import pytest

from tests.support.metering import metered
from tests.support.programs import PROGRAMS
from tests.support.sandboxes import ensure_image


@pytest.fixture
def image():
    """One image with all three, so that no run has to build its own."""
    return ensure_image(*PROGRAMS)


@pytest.fixture
async def rig(tmp_path, monkeypatch):
    async with metered(tmp_path / "run", monkeypatch) as rig:
        yield rig
