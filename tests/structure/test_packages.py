"""pyproject.toml lists the packages by hand. An editable install would hide one that a wheel leaves out."""

import tomllib

from .support import ROOT


def test_the_listed_packages_are_those_in_the_source():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["setuptools"]
    found = set()
    for package, folder in settings["package-dir"].items():
        for marker in (ROOT / folder).rglob("__init__.py"):
            found.add(".".join([package, *marker.parent.relative_to(ROOT / folder).parts]))
    # The programs that an earlier release ran are for the tests alone.
    shipped = {name for name in found if not name.startswith("toolcall.fixtures.releases")}
    assert set(settings["packages"]) == shipped
