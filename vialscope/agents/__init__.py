"""The ways of putting a model to work. `registry.py` lists them, and says how to add one."""
