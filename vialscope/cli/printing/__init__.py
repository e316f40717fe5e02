"""What commands print, where that is more than a line or two."""
