"""From the rows of a table to checked tasks. Start at `reading.read_tasks`."""
