"""TIFF as microscopes write it: stacks, channels, pyramids, any depth."""
