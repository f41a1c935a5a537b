"""Describes an argument that a validator has turned into an object, which JSON cannot describe, by its source.

A validator may also sort or filter a list, so an item's position is no proof of its source.
"""

import hashlib
from typing import Any

from .resolved import Opaque, holds_opaque, simple_attributes


class Untraced(Opaque):
    """Describes an object in a list whose source is not known."""


def with_sources(plain: Any, given: Any, is_shown: bool) -> Any:
    """Return `plain` with what was `given` in place of each `Opaque`.

    Args:
        is_shown: The result is for a person to read, and not for a comparison.
    """
    if not holds_opaque(plain):
        return plain
    if isinstance(plain, list):
        # An object's attributes may not be all that tells it from another, so what the list was made of counts too.
        origin = None if is_shown else hashlib.sha256(ascii(given).encode()).hexdigest()[:32]
        return _in_list(plain, given, origin)
    if not isinstance(plain, dict) or not isinstance(given, dict):
        return given
    # A validator may have made such an object out of keys that it then removed.
    described = dict(given)
    for name, item in plain.items():
        described[name] = with_sources(item, given[name], is_shown) if name in given else item
    return described


def _in_list(plain: Any, candidate: Any, origin: str | None) -> Any:
    """Describe a part of a list. `candidate` is what was given at the same place, if anything was."""
    if isinstance(plain, list):
        candidates = dict(enumerate(candidate)) if isinstance(candidate, list) else {}
        return [_in_list(item, candidates.get(position), origin) for position, item in enumerate(plain)]
    if isinstance(plain, dict):
        fields = candidate if isinstance(candidate, dict) else {}
        return {name: _in_list(item, fields.get(name), origin) for name, item in plain.items()}
    if not isinstance(plain, Opaque):
        return plain

    attributes = dict(simple_attributes(plain.instance))
    if isinstance(candidate, str | int) and str(candidate) in attributes.values():
        return candidate
    if origin is not None:
        return Untraced(f"{plain} from {origin}")
    public = [f" {name}={text}" for name, text in attributes.items() if not name.startswith("_")]
    return Untraced(f"<{type(plain.instance).__name__}{''.join(public)}>")
