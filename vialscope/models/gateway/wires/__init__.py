"""The protocols that programs speak. Reading a request is also its check: what is not known is refused."""
