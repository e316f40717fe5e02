"""Reports and audits as tables: one shape, the modules that fill it, and those that print it."""
