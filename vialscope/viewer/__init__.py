"""The local web pages and the static HTML report."""
