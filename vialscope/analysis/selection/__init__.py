"""From a number in a table to the attempts that make it."""
