"""Decoding, scaling and encoding pixels. It knows nothing of tasks or models."""
