"""Checks the import contracts in pyproject.toml.

import-linter reads a package from one folder, so in a checkout it would not see `toolcall.adapters` or
`toolcall.agent`. This runs it on a copy that is laid out as the wheel is.
"""

import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PYPROJECT = ROOT / "pyproject.toml"
LINTER = "from importlinter.cli import lint_imports_command; lint_imports_command()"


def assemble(site: Path) -> None:
    """Copy the source folders into `site`, each to the place that its import name gives it."""
    settings = tomllib.loads(PYPROJECT.read_text(encoding="utf-8"))
    folders = settings["tool"]["setuptools"]["package-dir"]
    for package, folder in sorted(folders.items()):
        destination = site.joinpath(*package.split("."))
        shutil.copytree(ROOT / folder, destination, ignore=_all_but_source)


def _all_but_source(folder: str, names: list[str]) -> list[str]:
    return [name for name in names if not _is_source(Path(folder, name))]


def _is_source(path: Path) -> bool:
    return path.suffix == ".py" or (path / "__init__.py").exists()


def lint(site: Path) -> subprocess.CompletedProcess[str]:
    """Run import-linter on the package that is in `site`."""
    command = [sys.executable, "-c", LINTER, str(PYPROJECT), "--no-cache", "--no-logo"]
    return subprocess.run(command, cwd=site, capture_output=True, text=True)


def main() -> int:
    """Print the linter's report, and return its exit status."""
    with tempfile.TemporaryDirectory() as site:
        assemble(Path(site))
        result = lint(Path(site))
    print(result.stdout + result.stderr, end="")
    return result.returncode


if __name__ == "__main__":
    sys.exit(main())
