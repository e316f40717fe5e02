"""The process's environment: the home folder, and variables."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager


def expand_home(path: str | os.PathLike[str]) -> str:
    """No shell expands the ~ in a file or in --flag=~/x. `Path.expanduser` fails on a name such as ~old."""
    return os.path.expanduser(path)  # noqa: PTH111


@contextmanager
def temporary_variables(variables: Mapping[str, str]) -> Iterator[None]:
    """For a library that takes its settings only from the environment.

    Only these are put back, since the host's other threads may set their own meanwhile.
    """
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)
