"""A module for each vendor's agent. `agents/registry.py` lists them, and says how to add one."""
