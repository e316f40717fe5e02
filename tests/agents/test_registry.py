import subprocess
import sys

import pytest

from vialscope.agents.registry import VENDOR_PROGRAMS, choose_agent
from vialscope.errors import InputError
from vialscope.models.spec import ModelSpec


def test_choosing_an_agent_imports_neither_litellm_nor_the_http_server():
    code = "import sys, vialscope.agents.registry; print({'litellm', 'aiohttp.web'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_vendors_version_can_be_overridden_with_an_exact_one():
    assert (
        choose_agent("codex@0.150.0").in_sandbox.setup(ModelSpec(model="openai/gpt-5"))["version"]
        == "0.150.0"
    )
    assert choose_agent("codex").in_sandbox.program.version == VENDOR_PROGRAMS["codex"].pinned_version
    with pytest.raises(InputError, match="not an exact version"):
        choose_agent("codex@latest")
