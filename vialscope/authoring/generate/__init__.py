"""Synthetic tasks whose answers are true by construction."""
