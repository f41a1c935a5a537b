"""Values as `jsonschema` is given them: cheap to quote in a message, and cheap to compare."""

from collections.abc import Hashable, Iterator
from decimal import Decimal
from functools import partial
from typing import Any

from .budget import with_stack_room

_MAX_QUOTED = 120


class _Quotable:
    """The library quotes a value for each keyword that it fails, and a whole tree would be quoted at every level."""

    def __repr__(self) -> str:
        text = ""
        for piece in _pieces(self):
            text += piece
            if len(text) > _MAX_QUOTED:
                return text[:_MAX_QUOTED] + "..."
        return text


class _Object(_Quotable, dict[Any, Any]):
    pass


class _Array(_Quotable, list[Any]):
    pass


def _pieces(value: object) -> Iterator[str]:
    """Yield the `repr` of `value` piece by piece, with long texts cut."""
    if isinstance(value, dict):
        yield "{"
        for index, (key, item) in enumerate(value.items()):
            if index:
                yield ", "
            yield from _pieces(key)
            yield ": "
            yield from _pieces(item)
        yield "}"
    elif isinstance(value, list):
        yield "["
        for index, item in enumerate(value):
            if index:
                yield ", "
            yield from _pieces(item)
        yield "]"
    elif isinstance(value, str):
        yield repr(value[:_MAX_QUOTED])
    else:
        yield repr(value)


class Instances:
    """Copies and fingerprints, each made once. An original is kept, so that its id is not used again."""

    def __init__(self) -> None:
        self._copies: dict[int, tuple[object, object]] = {}
        self._fingerprints: dict[int, tuple[object, int]] = {}
        self._numbering: dict[Hashable, int] = {}

    def quotable(self, value: Any) -> Any:
        """Return a copy of `value` whose lists and dicts have a short `repr`."""
        if not isinstance(value, dict | list):
            return value
        if id(value) not in self._copies:
            self._copies[id(value)] = (value, with_stack_room(partial(self._copy, value)))
        return self._copies[id(value)][1]

    def _copy(self, value: Any) -> object:
        if isinstance(value, dict):
            return _Object(zip(value, map(self.quotable, value.values()), strict=True))
        return _Array(map(self.quotable, value))

    def fingerprint(self, value: Any) -> Hashable:
        """Return a key that two values share if JSON Schema calls them equal: 1 equals 1.0, but not `true`."""
        if value is None or isinstance(value, str):
            return value
        if isinstance(value, bool):
            return ("boolean", value)
        if isinstance(value, int) or (isinstance(value, float) and value.is_integer()):
            # As text, since it is easy to choose integers that all have one hash.
            return ("integer", hex(int(value)))
        if isinstance(value, dict | list | tuple):
            if id(value) not in self._fingerprints:
                self._fingerprints[id(value)] = (value, with_stack_room(partial(self._number, value)))
            return ("container", self._fingerprints[id(value)][1])
        if isinstance(value, Hashable):
            return self._other(value)
        return ("unhashable", repr(value))

    def _other(self, value: Any) -> Hashable:
        # A program may pass a `Decimal`, which can equal an integer.
        if isinstance(value, Decimal) and value.is_finite() and value == value.to_integral_value():
            return self.fingerprint(int(value))
        return ("other", value)

    def _number(self, container: Any) -> int:
        """Return a number that stands for the container's content, so that its parent's key is flat."""
        content: Hashable
        if isinstance(container, dict):
            content = frozenset(zip(container, map(self.fingerprint, container.values()), strict=True))
        else:
            content = tuple(map(self.fingerprint, container))
        return self._numbering.setdefault(content, len(self._numbering))
