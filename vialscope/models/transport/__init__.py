"""The ways that a request leaves: over our own HTTP client, or through litellm."""
