"""Agents that are a user's own Python class. docs/agents.md is their public contract."""
