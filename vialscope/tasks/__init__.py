"""Reading, building and generating tasks."""
