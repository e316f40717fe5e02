"""The command line. `commands/` declares and calls, and `printing/` lays out the longer results."""
