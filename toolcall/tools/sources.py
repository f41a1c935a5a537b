"""Describes an argument that a validator has turned into an object, which JSON cannot describe, by its source.

The source is what was given at the same place, unless a validator could have moved it, as by sorting a list.
"""

import hashlib
from typing import Any

from .resolved import Opaque, Untraced, by_attributes, holds_opaque

_UNKNOWN = object()


def with_sources(plain: Any, given: Any, keeps_places: bool, is_shown: bool) -> Any:
    """Return `plain` with what was `given` in place of each `Opaque`, or else with an `Untraced`.

    Args:
        keeps_places: No validator has seen more than a single value.
        is_shown: The result is for a person to read, and not for a comparison.
    """
    if not holds_opaque(plain):
        return plain
    # An object's attributes may not be all that tells it from another, so what the call was made of counts too.
    origin = None if is_shown else hashlib.sha256(ascii(given).encode()).hexdigest()[:32]
    described = _traced(plain, given if keeps_places else _UNKNOWN, origin)
    # A validator may have made such an object out of arguments that it then removed.
    return given | described if isinstance(given, dict) and isinstance(described, dict) else described


def consumed_arguments(plain: dict[str, Any], given: Any) -> dict[str, Any]:
    """Return each argument of which conversion has taken a field out of sight, as it does an `InitVar`."""
    if not isinstance(given, dict):
        return {}
    lost = [name for name in given if name not in plain or _keys_in(given[name]) - _keys_in(plain[name])]
    return {f"{name} (as given)": given[name] for name in lost}


def values_by_key(value: Any) -> dict[str, list[Any]]:
    """Return what all the objects in a JSON value have under each key."""
    found: dict[str, list[Any]] = {}
    waiting = [value]
    while waiting:
        part = waiting.pop()
        if isinstance(part, list):
            waiting += part
        elif isinstance(part, dict):
            waiting += part.values()
            for key, item in part.items():
                found.setdefault(key, []).append(item)
    return found


def _keys_in(value: Any) -> set[str]:
    return set(values_by_key(value))


def _traced(plain: Any, source: Any, origin: str | None) -> Any:
    if isinstance(plain, list):
        is_paired = isinstance(source, list) and len(source) == len(plain)
        sources = source if is_paired else [_UNKNOWN] * len(plain)
        return [_traced(item, each, origin) for item, each in zip(plain, sources, strict=True)]
    if isinstance(plain, dict):
        has_same_keys = isinstance(source, dict) and source.keys() <= plain.keys()
        fields = source if has_same_keys else None
        return {name: _traced_field(name, item, fields, origin) for name, item in plain.items()}
    if not isinstance(plain, Opaque):
        return plain
    if source is not _UNKNOWN:
        return source
    return by_attributes(plain) if origin is None else Untraced(f"{plain} from {origin}")


def _traced_field(name: str, plain: Any, fields: dict[str, Any] | None, origin: str | None) -> Any:
    if fields is None:
        return _traced(plain, _UNKNOWN, origin)
    if name not in fields:
        return plain  # It is a default.
    return _traced(plain, fields[name], origin)
