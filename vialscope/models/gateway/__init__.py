"""The only way from a sandbox to a model: it checks, meters and forwards each request of one attempt."""
