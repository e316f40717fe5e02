"""One module per command: each parses, calls and prints. Heavy imports wait until needed."""
