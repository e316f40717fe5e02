"""The four protocols that providers speak: writing a request, and reading its reply."""
