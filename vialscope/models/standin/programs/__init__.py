"""Programs that the stand-in sends into its box as source, so each must stand alone."""
