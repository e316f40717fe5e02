import pytest

from tests.support.grading import literal_judge
from tests.support.provider.server import ScriptedProvider


@pytest.fixture
def provider(monkeypatch):
    with ScriptedProvider(literal_judge) as scripted:
        scripted.patch(monkeypatch)
        yield scripted
