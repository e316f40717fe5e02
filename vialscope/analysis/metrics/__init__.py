"""The figures of a report, computed from a study's attempts."""
