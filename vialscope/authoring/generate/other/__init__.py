"""Pedigrees, lateral flow strips and zones of inhibition."""
