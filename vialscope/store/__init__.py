"""The run folder: SQLite, blobs and migrations."""
