"""One module for each page: it picks what the page's template shows."""
