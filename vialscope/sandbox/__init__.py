"""Sandboxes for an agent's commands: one protocol, one runner, a file per back end."""
