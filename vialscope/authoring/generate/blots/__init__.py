"""Western blots and agarose gels."""
