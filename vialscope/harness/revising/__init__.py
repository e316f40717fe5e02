"""Adding verdicts and labels to a stored run."""
