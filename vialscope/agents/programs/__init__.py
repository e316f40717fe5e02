"""Agents that are programs in the box, and reach their model through the gateway."""
