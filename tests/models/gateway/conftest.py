import pytest

from tests.support.metering import metered


@pytest.fixture
async def rig(tmp_path, monkeypatch):
    async with metered(tmp_path / "run", monkeypatch) as rig:
        yield rig
