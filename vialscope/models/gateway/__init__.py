"""The only way from a box to a model: it checks, meters and forwards each request of one attempt."""
