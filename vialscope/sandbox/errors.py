"""What a sandbox raises."""

from vialscope.errors import AttemptError


class SandboxError(AttemptError):
    """The sandbox could not start, died, or stopped following the protocol."""


class SandboxFileError(Exception):
    """A file in the sandbox can't be read or written. The message says why, in words fit for a model."""


class SandboxFileMissingError(SandboxFileError):
    """There is nothing at that path."""
