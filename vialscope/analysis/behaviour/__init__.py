"""What agents did, read from their steps with no model call, and the search among attempts."""
