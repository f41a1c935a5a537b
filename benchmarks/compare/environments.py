"""Installs each library in a virtual environment of its own, so that none loads another's packages or plugins."""

import os
import subprocess
import sys
from pathlib import Path

PINS = Path(__file__).with_name("requirements.txt")
USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
ENVIRONMENTS = USER_CACHE / "toolcall-compare" / sys.implementation.cache_tag


def install(library):
    """Bring a library's environment up to date, and return its interpreter."""
    folder = ENVIRONMENTS / library.name
    python = folder / "bin" / "python"
    if not python.exists():
        uv("venv", "--clear", "--python", sys.executable, folder)

    options = [
        "--compile-bytecode",  # Or else the first cold start would pay for compiling.
        "--reinstall-package=toolcall",  # The checkout changes while its version stays the same.
        f"--constraints={PINS}",
        f"--python={python}",
    ]
    uv("pip", "install", *options, *library.packages)
    return python


def uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], check=True)
