"""Going back into one attempt's sandbox."""
