"""Sandboxes on the nodes of a Ray cluster. Only the runner's frames travel; the rest stays on the driver."""
