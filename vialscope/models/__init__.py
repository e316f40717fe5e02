"""Model calls, and the one metered path that all of them take."""
