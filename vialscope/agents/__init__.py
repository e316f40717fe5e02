"""The ways of putting a model to work."""
