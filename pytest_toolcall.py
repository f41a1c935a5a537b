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
_FORBID_LIVE = "--toolcall-forbid-live"
_MARKER = "toolcall"
_MARKER_OPTIONS = ("ignore", "scrub", "paced", "note")
# The attribute of a marked item that holds its `_MarkedTest`.
_TEST_ATTRIBUTE = "_toolcall_test"
_LONGEST_FILE_STEM = 100


class _NotPassedError(Exception):
    """Ends a recording without writing it."""


class _MarkedTest:
    """One marked test. Its recording covers it and its function-scoped fixtures, which no other test shares."""

    def __init__(self, item: pytest.Item) -> None:
        self._item = item
        self._is_recording_started = False
        self._open_recording = ExitStack()
        self._has_run = False
        self._all_phases_passed = True

    def start_recording(self) -> None:
        """Open the test's recording until its teardown, unless that is done already."""
        if self._is_recording_started:
            return
        from toolcall.testing import FixtureError, FixtureMismatchError, guard, recording

        self._is_recording_started = True
        item = self._item
        item.addfinalizer(self._end_recording)
        mode: Any = item.config.getoption(_RECORD) or "replay"
        try:
            self._open_recording.enter_context(recording(_fixture_path(item), mode, **_marker_options(item)))
        except FixtureError as error:
            # Raised at the first model call, so that a test which skips or calls no model passes.
            self._open_recording.enter_context(guard.refusing(FixtureMismatchError, str(error)))

    def add_report(self, report: pytest.TestReport) -> None:
        """Note how one phase of the test went."""
        if not report.passed:
            self._all_phases_passed = False
        if report.when == "call":
            self._has_run = True

    def _end_recording(self) -> None:
        from toolcall.testing import FixtureMismatchError

        if not self._has_run or not self._all_phases_passed:
            self._open_recording.__exit__(_NotPassedError, _NotPassedError(), None)
            return
        try:
            self._open_recording.close()
        except FixtureMismatchError as error:
            # Any other `BaseException` would make pytest skip the remaining finalizers.
            raise pytest.fail.Exception("\n".join([str(error), *error.__notes__]), pytrace=False) from None


def pytest_addoption(parser: pytest.Parser) -> None:
    """Add the two switches."""
    group = parser.getgroup("toolcall")
    group.addoption(
        _RECORD,
        choices=("once", "changed", "record"),
        help=(
            "call the provider in tests marked toolcall: once = only where the fixture is missing; "
            "changed = also where it no longer matches; record = always"
        ),
    )
    group.addoption(_FORBID_LIVE, action="store_true", help="fail any test that would call a model for real")


def pytest_configure(config: pytest.Config) -> None:
    """Declare the marker, and start forbidding before collection, where a module may call a model."""
    options = ", ".join(_MARKER_OPTIONS)
    config.addinivalue_line("markers", f"{_MARKER}({options}): replay model calls from this test's fixture")
    if config.getoption(_FORBID_LIVE):
        from toolcall.testing import forbid_live_calls

        stack = ExitStack()
        stack.enter_context(forbid_live_calls())
        config.add_cleanup(stack.close)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item: pytest.Item) -> Generator[None, object, None]:
    """In a replay, keep the wider fixtures that a marked test sets up from going live."""
    is_replay = not item.config.getoption(_RECORD) and item.get_closest_marker(_MARKER)
    if not is_replay:
        yield
        return
    from toolcall.testing import forbid_live_calls

    with forbid_live_calls():
        yield


def pytest_runtest_setup(item: pytest.Item) -> None:
    """Take note of a marked test."""
    if item.get_closest_marker(_MARKER):
        _marker_options(item)  # Refuses a wrong marker now, rather than in the middle of a fixture's set-up.
        setattr(item, _TEST_ATTRIBUTE, _MarkedTest(item))


@pytest.hookimpl(tryfirst=True)
def pytest_fixture_setup(request: pytest.FixtureRequest) -> None:
    """Start the recording before a marked test's first function-scoped fixture."""
    test = _marked_test(request.node)  # A wider fixture's node is a class, a module or the session.
    if test:
        test.start_recording()


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    """Start the recording of a marked test that has no such fixture."""
    test = _marked_test(item)
    if test:
        test.start_recording()


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    """Follow a marked test's phases: only one that runs to its end and passes may write its fixture."""
    outcome = yield
    test = _marked_test(item)
    if test and not outcome.excinfo:
        test.add_report(outcome.get_result())


def _marked_test(node: object) -> _MarkedTest | None:
    return getattr(node, _TEST_ATTRIBUTE, None)


def _marker_options(item: pytest.Item) -> dict[str, Any]:
    """Return the arguments of the test's markers. `ignore` and `scrub` add up; otherwise the nearest marker wins."""
    from toolcall.testing.scrubbing import Scrubber, listed

    options: dict[str, Any] = {"ignore": [], "scrub": []}
    for marker in item.iter_markers(_MARKER):  # The nearest comes first.
        unknown = marker.kwargs.keys() - set(_MARKER_OPTIONS)
        if marker.args or unknown:
            raise TypeError(f"@pytest.mark.toolcall takes only these keyword arguments: {', '.join(_MARKER_OPTIONS)}.")
        for name, value in marker.kwargs.items():
            options.setdefault(name, value)
        ignore = listed(marker.kwargs.get("ignore", ()))
        options["ignore"] += [re.compile(pattern) for pattern in ignore]
        options["scrub"] += listed(marker.kwargs.get("scrub", ()))
    Scrubber(options["scrub"])  # Raises for a wrong entry.
    return options


def _fixture_path(item: pytest.Item) -> Path:
    """Return `recordings/MODULE/CLASS.TEST.json` beside the test."""
    module = Path(getattr(item, "path", None) or item.fspath)
    return module.parent / "recordings" / module.stem / f"{_file_stem(item)}.json"


def _file_stem(item: pytest.Item) -> str:
    """Return a name for the test that is distinct on every file system, even one that ignores case."""
    class_names = [node.name for node in item.listchain() if isinstance(node, pytest.Class)]
    name = ".".join([*class_names, item.name])
    safe_name = re.sub(r"[^A-Za-z0-9_.\[\]-]", "_", name)[:_LONGEST_FILE_STEM]
    has_capitals = item.name != item.name.lower()
    if safe_name == name and not has_capitals:
        return name
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()
    return f"{safe_name}-{digest[:8]}"
