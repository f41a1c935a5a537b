"""Every name, parameter, command, flag and route of the release is still there, and takes what it took."""

import argparse
from abc import ABC, abstractmethod

import pytest

from fixtures.releases.baefd8d.interface import describe, describe_command, describe_interface

from .changes import breaking_changes
from .pinned import read_json


def test_nothing_released_is_gone_or_changed():
    problems = list(breaking_changes(read_json("interface.json"), describe_interface()))
    assert not problems, "\n".join(problems)


def changes_between(old, new):
    return list(breaking_changes(describe("x", old), describe("x", new)))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (lambda a: 0, lambda a, b=1, *, c=2: 0),
        (lambda a, b: 0, lambda a, b=1: 0),
        (lambda *, a, b: 0, lambda b, a: 0),
        (lambda a, /: 0, lambda renamed: 0),
        (lambda a, **more: 0, lambda a, b=1, **renamed: 0),
        (("a",), ("a", "b")),
    ],
)
def test_a_compatible_change_passes(old, new):
    assert changes_between(old, new) == []


async def coroutine_function():
    pass


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        (lambda a: 0, lambda renamed: 0, "a cannot be passed by keyword"),
        (lambda a: 0, lambda a, /: 0, "a cannot be passed by keyword"),
        (lambda *, a=1: 0, lambda **more: 0, "a cannot be passed by keyword"),
        (lambda a: 0, lambda *, a: 0, "a cannot be passed by position"),
        (lambda a, b: 0, lambda b, a: 0, "a has moved"),
        (lambda a: 0, lambda a, *, b: 0, "b is now required"),
        (lambda a=1: 0, lambda a: 0, "a is now required"),
        (lambda a=1: 0, lambda a=2: 0, "the default of a was 1, and is 2"),
        (lambda *more: 0, lambda: 0, "*args is gone"),
        (lambda *more: 0, lambda a=1, *more: 0, "a new parameter comes before *args"),
        (lambda **more: 0, lambda: 0, "**kwargs is gone"),
        (lambda: 0, coroutine_function, "its kind was function, and is async function"),
        ("a", "b", "its value was a, and is b"),
        (("a", "b"), ("a",), "b is no longer among its choices"),
    ],
)
def test_a_breaking_change_is_found(old, new, problem):
    assert f"x: {problem}" in changes_between(old, new)


class OldClass(ValueError):
    def __init__(self):
        self.kept = 1
        self.dropped = 2
        self._private = 3

    def __enter__(self): ...

    def now_a_property(self): ...


class NewClass(ABC):
    kept = 1

    @property
    def now_a_property(self):
        return 1

    @abstractmethod
    def added(self): ...


def test_breaking_changes_to_a_class_are_found():
    assert changes_between(OldClass, NewClass) == [
        "x: ValueError is no longer among its bases",
        "x: Exception is no longer among its bases",
        "x: BaseException is no longer among its bases",
        "x: added is now required",
        "x.__enter__ is gone",
        "x.dropped is gone",
        "x.now_a_property: its kind was method, and is attribute",
        "x.now_a_property: it no longer has parameters",
    ]


def test_breaking_changes_to_a_command_are_found():
    old = argparse.ArgumentParser()
    old.add_argument("-p", "--provider")
    old.add_argument("file", nargs="?")
    new = argparse.ArgumentParser()
    new.add_argument("--provider", choices=["openai"])
    new.add_argument("file")
    new.add_argument("--added")
    assert list(breaking_changes(describe_command("x", old), describe_command("x", new))) == [
        "x: file is now required",
        "x -p is gone",
        "x --provider: it now takes only some values",
        "x <argument 1>: its nargs was ?, and is None",
    ]
