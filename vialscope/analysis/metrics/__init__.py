"""A report's figures by topic: the records that make up its JSON, and how each is computed.

A field with `exclude=True` is only for the tables. Every other one needs its line in docs/output.md.
"""
