"""What the checks of the source's structure share."""

import runpy
from pathlib import Path

ROOT = Path(__file__).parents[2]

_script = runpy.run_path(str(ROOT / ".ci/lint_imports.py"))
assemble = _script["assemble"]
lint = _script["lint"]


def plant(site, path, code):
    """Add `code` to the end of a module of the copy, which need not exist yet."""
    with open(site / "toolcall" / path, "a", encoding="utf-8") as file:
        file.write(f"\n{code}\n")
