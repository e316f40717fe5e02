"""The protocols as the gateway serves them: reading a program's requests, and writing replies to it."""
