import pytest

from tests.support.sandboxes import open_sandbox

DOCKER = pytest.param("docker", marks=pytest.mark.docker)
BUBBLEWRAP = pytest.param("bubblewrap", marks=pytest.mark.bubblewrap)


@pytest.fixture(params=["local", BUBBLEWRAP, DOCKER])
def any_sandbox(request):
    return request.param


@pytest.fixture(params=[BUBBLEWRAP, DOCKER])
def isolated_sandbox(request):
    return request.param


@pytest.fixture
async def sandbox(any_sandbox):
    async with open_sandbox(any_sandbox) as sandbox:
        yield sandbox


@pytest.fixture
async def local_sandbox():
    """For what the runner does alike wherever it is."""
    async with open_sandbox("local") as sandbox:
        yield sandbox
