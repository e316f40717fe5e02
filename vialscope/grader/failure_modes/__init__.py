"""Why wrong attempts went wrong: the schemes of failure modes, and the model that labels by them."""
