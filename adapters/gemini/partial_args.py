"""Vertex AI streams a call's arguments as values at JSON paths. This turns them back into an object, and into text."""

import json
import re
from copy import deepcopy
from itertools import pairwise
from typing import Any

from toolcall._internal.json import JSON, MAX_DEPTH

# An object's key or an array's index.
_Step = str | int
_Path = list[_Step]

_STEP = re.compile(
    r"""
      \.(?P<bare>[^.\[]+)
    | \[(?P<index>\d+)\]
    | \['(?P<single_quoted>(?:[^'\\]|\\.)*)'\]
    | \["(?P<double_quoted>(?:[^"\\]|\\.)*)"\]
    """,
    re.VERBOSE,
)


class _Pieces(list[str]):
    """A string that may still be arriving."""


class PartialArguments:
    """Builds the arguments of one call from its `partialArgs` entries.

    Attributes:
        broken: An entry had a bad path or contradicted another, so the arguments are not known.
    """

    def __init__(self, initial: Any) -> None:
        self.broken = False
        self._initial = initial  # The call's own `args`. They are copied only if an entry adds to them.
        self._root: JSON = {}
        self._unfinished: dict[str, _Pieces] = {}  # The strings that have promised more, by `jsonPath`.
        self._preview = _Preview()

    @property
    def complete(self) -> bool:
        """Whether the arguments are known, with no string still promising more."""
        return not self.broken and not self._unfinished

    def add(self, entry: JSON) -> str:
        """Read one entry, and return the JSON text that it adds to the preview."""
        if self.broken:
            return ""
        if self._initial:
            self._root = deepcopy(self._initial)
            self._initial = None
        try:
            return self._add(entry)
        except ValueError:
            self.broken = True
            return ""

    def closing_text(self) -> str:
        """Return the text that ends the preview, which is empty if no entry has come."""
        return self._preview.close()

    def whole(self) -> JSON:
        """Return the finished arguments."""
        arguments: JSON = _joined(self._root)
        return arguments

    def _add(self, entry: JSON) -> str:
        json_path = entry.get("jsonPath") or ""
        path = _parse_path(json_path)
        scalar = entry.get("numberValue")
        if scalar is None:
            scalar = entry.get("boolValue")
        text = entry.get("stringValue")
        will_continue = entry.get("willContinue")

        pieces = self._unfinished.pop(json_path, None)
        if pieces is not None and scalar is not None:
            raise ValueError(f"the path {path} was given two values")
        # An entry with no value is a null, unless it is one of the pieces of a string.
        if scalar is None and (pieces is not None or will_continue):
            text = text or ""
        if text is None:
            _put(self._root, path, scalar)
            return self._preview.add_scalar(path, scalar)

        is_current = self._preview.is_in_string_at(path)
        if pieces is None:
            if text == "" and is_current:
                return ""  # An empty piece after the one that promised no more.
            pieces = _Pieces()
            _put(self._root, path, pieces)
        pieces.append(text)
        if will_continue:
            self._unfinished[json_path] = pieces
        if is_current:
            return self._preview.extend_string(text)
        return self._preview.start_string(path, text)


class _Preview:
    """Writes the values as JSON text, for display. The text is right only if the paths come in document order."""

    def __init__(self) -> None:
        self._path: _Path = []  # Where the last value was written.
        self._in_string = False

    def is_in_string_at(self, path: _Path) -> bool:
        return self._in_string and path == self._path

    def add_scalar(self, path: _Path, value: object) -> str:
        text = self._move_to(path) + json.dumps(value)
        self._in_string = False
        return text

    def start_string(self, path: _Path, piece: str) -> str:
        text = self._move_to(path) + '"' + self.extend_string(piece)
        self._in_string = True
        return text

    def extend_string(self, piece: str) -> str:
        quoted = json.dumps(piece, ensure_ascii=False)
        return quoted[1:-1]

    def close(self) -> str:
        if not self._path:
            return ""
        return self._close_below(0) + "}"

    def _move_to(self, path: _Path) -> str:
        """Return the text between the last value and the one at `path`."""
        depth = _fork_depth(self._path, path)
        text = self._close_below(depth) + ", " if self._path else "{"
        text += _label(path[depth])
        for step in path[depth + 1 :]:
            text += "[" if isinstance(step, int) else "{"
            text += _label(step)
        self._path = path
        return text

    def _close_below(self, depth: int) -> str:
        """Return the text that ends the last value, and each container around it that is deeper than `depth`."""
        text = '"' if self._in_string else ""
        for step in reversed(self._path[depth + 1 :]):
            text += "]" if isinstance(step, int) else "}"
        return text


def _fork_depth(old: _Path, new: _Path) -> int:
    """Return the depth of the first step at which two paths differ, or else of the last step of `new`."""
    for depth, (old_step, new_step) in enumerate(zip(old, new, strict=False)):
        if old_step != new_step:
            return depth
    return len(new) - 1


def _label(step: _Step) -> str:
    """Return what comes before a value in its container: a key, or in an array nothing."""
    if isinstance(step, int):
        return ""
    return json.dumps(step, ensure_ascii=False) + ": "


def _parse_path(json_path: str) -> _Path:
    """Return the steps of a path such as `$.items[0]['a key']`. Raises `ValueError`."""
    matches = list(_STEP.finditer(json_path, 1))
    matched_text = "$" + "".join(match[0] for match in matches)
    if not matches or len(matches) > MAX_DEPTH or matched_text != json_path:
        raise ValueError(f"{json_path!r:.100} is not a JSON path")
    return [_parse_step(match) for match in matches]


def _parse_step(match: re.Match[str]) -> _Step:
    if match["bare"]:
        return match["bare"]
    if match["index"]:
        return int(match["index"])
    escaped = match["single_quoted"] or match["double_quoted"] or ""
    return re.sub(r"\\(.)", r"\1", escaped)


def _put(root: JSON, path: _Path, value: object) -> None:
    """Set the value at `path`, and make the containers on the way. Raises `ValueError` for a contradiction."""
    container: object = root
    for step, next_step in pairwise(path):
        empty: object = [] if isinstance(next_step, int) else {}
        container = _set_default(container, step, empty)
    stored = _set_default(container, path[-1], value)
    if stored is value:
        return
    if isinstance(value, _Pieces) or stored != value:
        raise ValueError(f"the path {path} was given two values")


def _set_default(container: object, step: _Step, default: object) -> object:
    """Return the item at `step`, after adding `default` there if there is none. An array grows only at its end."""
    if isinstance(step, str) and type(container) is dict:
        return container.setdefault(step, default)
    if isinstance(step, int) and type(container) is list and step <= len(container):
        if step == len(container):
            container.append(default)
        return container[step]
    raise ValueError(f"the step {step!r} does not fit the arguments so far")


def _joined(value: Any) -> Any:
    """Return a copy of `value` in which the pieces of each string are joined."""
    if isinstance(value, _Pieces):
        return "".join(value)
    if isinstance(value, list):
        return [_joined(item) for item in value]
    if isinstance(value, dict):
        return {key: _joined(item) for key, item in value.items()}
    return value
