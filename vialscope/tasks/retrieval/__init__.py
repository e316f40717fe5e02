"""Choosing another task to show beside a query: by embedding or at random, and never a copy of it."""
