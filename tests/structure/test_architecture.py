"""docs/architecture.md names only files and folders that exist."""

import re

from .support import ROOT

LINK_TARGET = re.compile(r"\]\([^)]*\)")
# A word with a slash in it, or with a file's ending.
PATH = re.compile(r"[\w.-]+/[\w./-]*|[\w.-]+\.(?:py|toml|md|txt|json)\b")


def paths_in(text):
    """Return the paths in prose and in code blocks. Links are left to tests/test_docs.py."""
    found = PATH.findall(LINK_TARGET.sub("]", text))
    return [path.rstrip(".") for path in found if path != "I/O"]


def missing(paths):
    return [path for path in paths if not (ROOT / path).exists()]


def test_every_path_exists():
    paths = paths_in((ROOT / "docs/architecture.md").read_text(encoding="utf-8"))
    assert "agent/loop/recovery/" in paths
    assert missing(paths) == []


def test_a_wrong_path_is_found():
    page = "See `agent/run.py`, `agent/loop/` and [this](threads.md).\n```text\nsend  wire/  and dialect.py\n```"
    assert missing(paths_in(page)) == ["agent/run.py", "wire/", "dialect.py"]
