"""From settings to the attempts that a run will make. Nothing here costs money."""
