"""When a null in an optional property that does not accept one is read as if it had been left out.

A model may send null to say "I have no value", or to say "none". If leaving the property out gives it a default such
as a tip of 15, those two differ, and to choose between them would be a guess.
"""

from collections.abc import Iterator
from enum import Enum, auto
from typing import Any

from ..._internal.json import JSON
from .jsonschemas import map_children
from .unknown import parts


class AbsentNulls(Enum):
    """Which of those nulls are left out."""

    NONE = auto()
    # The schema shows null as the default, so nothing changes.
    SHOWN_AS_DEFAULT = auto()
    # No default takes its place, other than an empty one.
    UNAMBIGUOUS = auto()
    # In strict mode, a model is told to write null for what it leaves out.
    ALL = auto()


def is_empty(default: object) -> bool:
    """Return whether `default` says "none": it is null, false, zero, or has no items."""
    is_plain = type(default) in (type(None), bool, int, float, str, list, tuple, set, frozenset, dict)
    return is_plain and not default


def names_with_defaults(root: JSON) -> set[str]:
    """Return the name of each property, at any level, for which `root` shows a default that is not empty."""
    names = set()
    for node in _nodes(root):
        for name, field in node.get("properties", {}).items():
            if not all(is_empty(part.get("default")) for part in parts(root, [field])):
                names.add(name)

        # An object's default may stand for those of its properties.
        if isinstance(node.get("default"), dict):
            names.update(name for name, default in node["default"].items() if not is_empty(default))
    return names


def _nodes(root: JSON) -> Iterator[JSON]:
    pending: list[Any] = [root]
    while pending:
        node = pending.pop()
        if isinstance(node, dict):
            yield node
            map_children(node, pending.append)


def holds_null(value: object) -> bool:
    """Return whether there is a null anywhere in `value`, or JSON in a string that may have one."""
    seen = set()
    pending = [value]
    while pending:
        item = pending.pop()
        if item is None or (isinstance(item, str) and "null" in item):
            return True
        if isinstance(item, dict | list) and id(item) not in seen:
            seen.add(id(item))
            pending += item.values() if isinstance(item, dict) else item
    return False
