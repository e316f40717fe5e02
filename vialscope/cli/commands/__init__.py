"""A module for each command. All are loaded for --help, so they import the rest only when they run."""
