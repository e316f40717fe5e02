import pytest

from tests.support.metering import metered
from tests.support.provider.server import MODELS


@pytest.fixture
async def rig(tmp_path, monkeypatch):
    async with metered(tmp_path / "run", monkeypatch) as rig:
        yield rig


@pytest.fixture(params=MODELS)
def route(request):
    return request.param
