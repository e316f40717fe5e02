"""The runs on view, kept up to date as they change."""
