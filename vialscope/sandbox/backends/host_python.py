"""This environment's Python, which bubblewrap and local sandboxes borrow."""

import compileall
import importlib.metadata
import importlib.util
import os
import platform
import re
import shutil
import site
import sys
from pathlib import Path

from vialscope.sandbox.backends.base import Progress

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
_TESTS = re.compile("/tests/")
_PACKAGES = {
    "numpy": "numpy",
    "scipy": "scipy",
    "sympy": "sympy",
    "pillow": "PIL",
    "imageio": "imageio",
    "opencv-python-headless": "cv2",
    "scikit-image": "skimage",
    "matplotlib": "matplotlib",
    "pandas": "pandas",
    "networkx": "networkx",
    "pytesseract": "pytesseract",
}


def loader_environment() -> dict[str, str]:
    """Some builds of Python, on clusters above all, find their own library only through this variable."""
    library = str(Path(sys.base_prefix, "lib"))
    return {"LD_LIBRARY_PATH": library} if library in os.environ.get("LD_LIBRARY_PATH", "").split(":") else {}


def user_site_environment() -> dict[str, str]:
    """Python looks under HOME for what `pip install --user` put there, and a sandbox has another HOME."""
    return {"PYTHONUSERBASE": site.getuserbase()} if site.ENABLE_USER_SITE else {}


def inventory(progress: Progress, path: str) -> dict[str, str]:
    """The versions that a sandbox will see, with a warning for whatever the prompt promises and it lacks."""
    versions = {"python": platform.python_version()}
    missing = [] if shutil.which("tesseract", path=path) else ["tesseract"]
    for package in _PACKAGES:
        try:
            versions[package] = importlib.metadata.version(package)
        except importlib.metadata.PackageNotFoundError:
            missing.append(package)
    if missing:
        progress(
            f"Agents are promised {', '.join(missing)}, which this machine lacks. Docker's image has all."
        )
    return versions


def cache_bytecode(progress: Progress) -> None:
    """Some installers compile nothing, and a sandbox that can't write would then compile at every import."""
    for module in _PACKAGES.values():
        spec = importlib.util.find_spec(module)
        if not spec or not spec.origin or not os.access(folder := Path(spec.origin).parent, os.W_OK):
            continue
        if not Path(importlib.util.cache_from_source(spec.origin)).exists():
            progress(f"Compiling {module} for the sandbox, once.")
            compileall.compile_dir(folder, quiet=2, rx=_TESTS)
