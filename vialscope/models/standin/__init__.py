"""The demo's stand-in for a vision model: classical image analysis behind a chat interface."""
