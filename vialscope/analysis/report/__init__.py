"""Putting the figures together, with their caveats."""
