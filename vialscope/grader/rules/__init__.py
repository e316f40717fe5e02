"""Scoring that needs no model: `--judge rules`, and the kinds choice, count and box."""
