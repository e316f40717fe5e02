import pytest

from tests.support.boxes import open_box

DOCKER = pytest.param("docker", marks=pytest.mark.docker)
BUBBLEWRAP = pytest.param("bubblewrap", marks=pytest.mark.bubblewrap)


@pytest.fixture(params=["local", BUBBLEWRAP, DOCKER])
def any_sandbox(request):
    return request.param


@pytest.fixture(params=[BUBBLEWRAP, DOCKER])
def isolated_sandbox(request):
    return request.param


@pytest.fixture
async def box(any_sandbox):
    async with open_box(any_sandbox) as box:
        yield box


@pytest.fixture
async def local_box():
    """For what the runner does alike wherever it is."""
    async with open_box("local") as box:
        yield box
