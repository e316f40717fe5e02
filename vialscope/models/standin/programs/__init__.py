"""Programs that the stand-in sends into its sandbox as source, so each must stand alone."""
