"""Sandboxes for an agent's commands. Start at `sandbox.py`.

One of the `backends/` starts a Python process with pipes, `runner/` is the program that is sent into it, and
`client/` talks to that program from the host.
"""
