"""Reading table files into rows. It knows nothing of what the rows mean."""
