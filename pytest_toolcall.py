"""The pytest plugin. It stands outside the package so that a run which does not use it never imports `toolcall`.

Every pytest on the machine loads it, so it keeps to what pytest 6 has: no stash, and hook wrappers of the old style.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Generator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest

pytest.register_assert_rewrite("toolcall.testing.conformance")

_RECORD = "--toolcall-record"
_RUNNING = "_toolcall_test"  # The attribute of a marked item that holds its `_Test`.
_OPTIONS = ("ignore", "scrub", "paced", "note")


class _NotPassedError(Exception):
    """Ends a recording without writing it."""


class _Test:
    """One marked test. Its recording covers it and its function-scoped fixtures, which no other test shares."""

    def __init__(self, item: pytest.Item) -> None:
        self.item, self.passing, self.finished = item, True, False
        self.stack: ExitStack | None = None

    def start(self) -> None:
        if self.stack is not None:
            return
        from toolcall.testing import FixtureError, FixtureMismatchError, guard, recording

        self.stack = ExitStack()
        self.item.addfinalizer(self.stop)
        mode: Any = self.item.config.getoption(_RECORD) or "replay"
        try:
            self.stack.enter_context(recording(_fixture_path(self.item), mode, **_options(self.item)))
        except FixtureError as error:  # Told at the first call, so that a test which skips or calls no model passes.
            self.stack.enter_context(guard.refusing(FixtureMismatchError, str(error)))

    def stop(self) -> None:
        if self.stack is not None and self.passing and self.finished:
            self.stack.close()
        elif self.stack is not None:
            self.stack.__exit__(_NotPassedError, _NotPassedError(), None)


def pytest_addoption(parser: pytest.Parser) -> None:
    """Add the two switches."""
    group = parser.getgroup("toolcall")
    group.addoption(
        _RECORD,
        choices=("once", "record"),
        help="call the provider in tests marked toolcall: once = only where the fixture is missing; record = always",
    )
    group.addoption(
        "--toolcall-forbid-live", action="store_true", help="fail any test that would call a model for real"
    )


def pytest_configure(config: pytest.Config) -> None:
    """Declare the marker, and start forbidding before collection, where a module may call a model."""
    config.addinivalue_line("markers", f"toolcall({', '.join(_OPTIONS)}): replay model calls from this test's fixture")
    if config.getoption("--toolcall-forbid-live"):
        from toolcall.testing import forbid_live_calls

        stack = ExitStack()
        stack.enter_context(forbid_live_calls())
        config.add_cleanup(stack.close)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item: pytest.Item) -> Generator[None, object, None]:
    """In a replay, keep the wider fixtures that a marked test sets up from going live."""
    if item.config.getoption(_RECORD) or not item.get_closest_marker("toolcall"):
        yield
        return
    from toolcall.testing import forbid_live_calls

    with forbid_live_calls():
        yield


def pytest_runtest_setup(item: pytest.Item) -> None:
    """Take note of a marked test."""
    if item.get_closest_marker("toolcall"):
        _options(item)
        setattr(item, _RUNNING, _Test(item))


@pytest.hookimpl(tryfirst=True)
def pytest_fixture_setup(request: pytest.FixtureRequest) -> None:
    """Start the recording before a marked test's first function-scoped fixture."""
    if test := getattr(request.node, _RUNNING, None):
        test.start()


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    """Start the recording of a marked test that has no such fixture."""
    if test := getattr(item, _RUNNING, None):
        test.start()


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    """Only a test that runs to its end and passes may write its fixture."""
    outcome = yield
    if (test := getattr(item, _RUNNING, None)) and not outcome.excinfo:
        report = outcome.get_result()
        test.passing &= report.passed
        test.finished |= report.when == "call"


def _options(item: pytest.Item) -> dict[str, Any]:
    """The arguments of the test's markers. `ignore` and `scrub` add up; otherwise the nearest marker wins."""
    from toolcall.testing.scrubbing import Scrubber, listed

    options: dict[str, Any] = {"ignore": [], "scrub": []}
    for marker in item.iter_markers("toolcall"):
        if marker.args or marker.kwargs.keys() - set(_OPTIONS):
            raise TypeError(f"@pytest.mark.toolcall takes only these keyword arguments: {', '.join(_OPTIONS)}.")
        options = {**marker.kwargs, **options}
        options["ignore"] += [re.compile(pattern) for pattern in listed(marker.kwargs.get("ignore", ()))]
        options["scrub"] += listed(marker.kwargs.get("scrub", ()))
    Scrubber(options["scrub"])  # Refuses a bad one now, rather than in the middle of a fixture's set-up.
    return options


def _fixture_path(item: pytest.Item) -> Path:
    """`recordings/MODULE/CLASS.TEST.json` beside the test, under a name that is distinct on every file system."""
    name = ".".join([*(node.name for node in item.listchain() if isinstance(node, pytest.Class)), item.name])
    safe = re.sub(r"[^A-Za-z0-9_.\[\]-]", "_", name)[:100]
    if safe != name or item.name != item.name.lower():
        safe += "-" + hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8]
    file = Path(getattr(item, "path", None) or item.fspath)
    return file.parent / "recordings" / file.stem / f"{safe}.json"
