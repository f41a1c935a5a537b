"""Runs mypy and pyright on users' code: the examples, and the two files in tests/types.

Each checker must report every line that ends in `# mistake`, and no other. They run outside the checkout, in an
environment where toolcall is installed as a user installs it, so a missing `py.typed` or package fails here too.
"""

import json
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
MARK = "# mistake"

# The examples are scripts without annotations, whose bodies are checked all the same.
MYPY_CONFIG = """\
[mypy]
strict = true
allow_untyped_defs = true
allow_untyped_calls = true
allow_incomplete_defs = true
disallow_any_generics = false
"""


class Line(NamedTuple):
    """A line of a file that is checked."""

    path: str
    number: int


Reports = dict[Line, str]


def run(folder: Path, *command: str | Path) -> str:
    """Run a module of this Python in `folder`, and return its output. A checker exits with 1 if it has reports."""
    result = subprocess.run([sys.executable, "-m", *command], cwd=folder, capture_output=True, text=True)
    if result.returncode and not result.stdout.startswith("{"):
        sys.exit(f"{command[0]} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


def install(scratch: Path) -> Path:
    """Make an environment with toolcall's wheel and this one's other packages. Return its Python."""
    # Built from a copy, so that nothing left in build/ can hide a file that the wheel lacks.
    source = scratch / "source"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "build", "*.egg-info", "node_modules"))
    environment = scratch / "venv"
    venv.create(environment, symlinks=True)
    python = environment / "bin" / "python"
    run(scratch, "pip", "--python", python, "install", "--quiet", "--no-deps", source)

    site = Path(sysconfig.get_path("purelib", "venv", {"base": environment}))
    others = [folder for folder in sys.path if folder.endswith("site-packages")]
    (site / "dependencies.pth").write_text("\n".join(others), encoding="utf-8")
    return python


def mypy_reports(project: Path, python: Path) -> Reports:
    """Return mypy's errors."""
    (project / "mypy.ini").write_text(MYPY_CONFIG, encoding="utf-8")
    reports = {}
    for text in run(project, "mypy", "--output=json", "--python-executable", python, ".").split("\n"):
        if not text:
            continue
        report = json.loads(text)
        if report["severity"] == "error":
            reports[Line(report["file"], report["line"])] = report["message"]
    return reports


def pyright_reports(project: Path, python: Path) -> Reports:
    """Return pyright's errors and warnings."""
    # With --outputjson, the launcher does not go online to look for a newer version.
    output = json.loads(run(project, "pyright", "--outputjson", "--pythonpath", python, "."))
    reports = {}
    for report in output["generalDiagnostics"]:
        path = Path(report["file"]).relative_to(project).as_posix()
        reports[Line(path, report["range"]["start"]["line"] + 1)] = report["message"]
    return reports


def planted_mistakes(project: Path) -> set[Line]:
    """Return the lines that must be reported."""
    mistakes = set()
    for path in project.rglob("*.py"):
        for number, text in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1):
            if text.endswith(MARK):
                mistakes.add(Line(path.relative_to(project).as_posix(), number))
    return mistakes


def judge(checker: str, reports: Reports, mistakes: set[Line]) -> bool:
    """Print how a checker did. Return whether it reported exactly the mistakes."""
    missed = mistakes - reports.keys()
    unexpected = reports.keys() - mistakes
    for line in sorted(missed):
        print(f"{line.path}:{line.number}: {checker} does not report this mistake")
    for line in sorted(unexpected):
        print(f"{line.path}:{line.number}: {checker}: {reports[line]}")
    print(
        f"{checker}: {len(mistakes - missed)} of {len(mistakes)} mistakes reported, and {len(unexpected)} other lines"
    )
    return bool(mistakes) and not missed and not unexpected


def main() -> int:
    """Print what each checker got wrong, and return the exit status."""
    if shutil.which("node") is None:
        sys.exit("pyright runs on Node.js. Install it, so that `node` is on the PATH.")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder).resolve()
        python = install(scratch)
        project = scratch / "project"
        for part in ("examples", "tests/types"):
            shutil.copytree(ROOT / part, project / part, ignore=shutil.ignore_patterns("node_modules"))

        mistakes = planted_mistakes(project)
        mypy_is_right = judge("mypy", mypy_reports(project, python), mistakes)
        pyright_is_right = judge("pyright", pyright_reports(project, python), mistakes)
    return 0 if mypy_is_right and pyright_is_right else 1


if __name__ == "__main__":
    sys.exit(main())
