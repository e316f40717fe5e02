"""Which attempts and tasks a page shows: those behind a number, a filter or a comparison."""
