"""A test that needs more than Python is skipped without it, except in CI, where it fails."""

import os
import shutil

import pytest

IN_CI = os.environ.get("CI", "").lower() in {"1", "true"}


def need(present, reason):
    if not present:
        (pytest.fail if IN_CI else pytest.skip)(reason)


def need_program(name):
    need(shutil.which(name), f"{name} is not on PATH")
