"""The errors that reach a user as a message instead of a traceback."""


class VialscopeError(Exception):
    """A failure whose message names the cause and, where there is one, the fix."""


class InputError(VialscopeError):
    """A file, flag or setting is wrong. Commands exit with 2."""


class AttemptError(VialscopeError):
    """An attempt failed through no doing of the model's. It stays unscored, and a resume redoes it."""


class FatalError(VialscopeError):
    """No further attempt can succeed (a bad key, a spent budget, a full disk), so the run stops."""
