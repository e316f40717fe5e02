"""Extraction, the judge, the rule scorers and failure modes."""
