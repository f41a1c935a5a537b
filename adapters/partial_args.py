"""Vertex AI streams a call's arguments as values at JSON paths. This turns them back into an object, and into text."""

import json
import re
from copy import deepcopy
from typing import Any

from toolcall._internal.json import JSON, MAX_DEPTH

_STEP = re.compile(r"""\.([^.\[]+)|\[(\d+)\]|\['((?:[^'\\]|\\.)*)'\]|\["((?:[^"\\]|\\.)*)"\]""")
_Path = list[str | int]


class _Pieces(list[str]):
    """A string that is still arriving."""


class PartialArguments:
    """Builds the arguments. The text is for previews: it is right only if the paths come in document order.

    Attributes:
        broken: An entry had a bad path or contradicted another, so the arguments are not known.
    """

    def __init__(self, given: Any) -> None:
        self.broken = False
        self._given = given
        self._root: JSON = {}
        self._path: _Path = []
        self._in_string = False
        self._continuing: dict[str, _Pieces] = {}

    @property
    def complete(self) -> bool:
        """Whether the arguments are known, with no string still promising more."""
        return not self.broken and not self._continuing

    def add(self, argument: JSON) -> str:
        """Take one `partialArgs` entry, and give the JSON text that it adds."""
        try:
            return "" if self.broken else self._add(argument)
        except ValueError:
            self.broken = True
            return ""

    def _add(self, argument: JSON) -> str:
        if self._given:
            self._root, self._given = deepcopy(self._given), None
        where = argument.get("jsonPath") or ""
        path = _steps(where)
        piece = argument.get("stringValue")
        pieces = self._continuing.pop(where, None)
        continues = pieces is not None and path == self._path
        value: Any = argument.get("boolValue") if argument.get("numberValue") is None else argument["numberValue"]
        if value is not None and pieces is not None:
            raise ValueError(f"the path {path} was given two values")
        if value is None and (pieces is not None or argument.get("willContinue")):
            piece = piece or ""
        if pieces is None and piece == "" and path == self._path and self._in_string:
            return ""  # An empty piece after the one that promised no more.
        if pieces is None:
            pieces = _Pieces()
            self._put(path, value if piece is None else pieces)
        pieces.append(piece or "")
        if argument.get("willContinue") and piece is not None:
            self._continuing[where] = pieces
        if continues:
            return json.dumps(piece or "", ensure_ascii=False)[1:-1]
        text = self._move(path) + (json.dumps(value) if piece is None else json.dumps(piece, ensure_ascii=False)[:-1])
        self._in_string = piece is not None
        return text

    def closing_text(self) -> str:
        """The text that ends what `add` has given."""
        return self._closers(0) + "}" if self._path else ""

    def whole(self) -> JSON:
        """The finished arguments."""
        return _joined(self._root)  # type: ignore[no-any-return]

    def _put(self, path: _Path, value: Any) -> None:
        holder: Any = self._root
        for step, following in zip(path, [*path[1:], None], strict=True):
            new = value if following is None else [] if isinstance(following, int) else {}
            if type(holder).__name__ != ("list" if isinstance(step, int) else "dict") or (
                isinstance(step, int) and step > len(holder)
            ):
                raise ValueError(f"the path {path} does not fit the arguments so far")
            if isinstance(step, int) and step == len(holder):
                holder.append(new)
            elif isinstance(step, str) and step not in holder:
                holder[step] = new
            elif following is None and (isinstance(value, _Pieces) or holder[step] != value):
                raise ValueError(f"the path {path} was given two values")
            holder = holder[step]

    def _move(self, path: _Path) -> str:
        shared = next(
            (n for n, (old, new) in enumerate(zip(self._path, path, strict=False)) if old != new), len(path) - 1
        )
        text = self._closers(shared) + ", " if self._path else "{"
        for depth, step in enumerate(path[shared:]):
            opener = "" if depth == 0 else "[" if isinstance(step, int) else "{"
            text += opener + ("" if isinstance(step, int) else json.dumps(step, ensure_ascii=False) + ": ")
        self._path = path
        return text

    def _closers(self, shared: int) -> str:
        closers = ("]" if isinstance(step, int) else "}" for step in reversed(self._path[shared + 1 :]))
        return ('"' if self._in_string else "") + "".join(closers)


def _steps(where: str) -> _Path:
    found = list(_STEP.finditer(where, 1))
    if not found or len(found) > MAX_DEPTH or "$" + "".join(match[0] for match in found) != where:
        raise ValueError(f"{where!r:.100} is not a JSON path")
    return [int(m[2]) if m[2] else m[1] or re.sub(r"\\(.)", r"\1", m[3] or m[4] or "") for m in found]


def _joined(value: Any) -> Any:
    if isinstance(value, _Pieces):
        return "".join(value)
    if isinstance(value, list):
        return [_joined(item) for item in value]
    return {key: _joined(item) for key, item in value.items()} if isinstance(value, dict) else value
