"""Model calls, and the one meter that all of them pass."""
