"""Agents that are programs in the sandbox, and reach their model through the gateway."""
