"""Making task files: generated ones, and ones built from annotations. The runtime never imports this."""
