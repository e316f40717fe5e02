"""A run's attempts for other programs: as rows, as pandas frames and as ATIF."""
