"""Sandboxes as Docker containers, and the image that they start from."""
