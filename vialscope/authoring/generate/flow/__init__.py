"""Flow cytometry: dot plots, contour plots and histograms."""
