"""Where an agent looked, drawn on the page."""
