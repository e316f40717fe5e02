"""Finding, from pixels alone, the part of a task's image that an agent cut out in its own code."""
