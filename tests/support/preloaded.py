"""What the fork server of tests/support/processes.py imports, once."""

import importlib

from vialscope.models.transport.litellm_loader import load_litellm

importlib.import_module("vialscope.cli.printing.run_summary")
importlib.import_module("openai.resources")
load_litellm()
