"""One attempt as a page shows it: its steps, where it looked, and how it differs from another."""
