"""The host's side of a sandbox's runner. Whatever the runner sends is untrusted."""
