"""How a request leaves."""
