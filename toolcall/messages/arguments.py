"""The one strict reading of a finished call's arguments."""

import json
import math
from typing import Any

from .._internal.json import JSON, MAX_ARGUMENT_BYTES, MAX_DEPTH, SURROGATE

TOO_DEEP = f"they are nested more than {MAX_DEPTH} levels deep"
TOO_LARGE = f"they are larger than {MAX_ARGUMENT_BYTES >> 20} MiB"


def parse_arguments(text: str) -> JSON:
    """Read `text` as one JSON object, allowing only repairs that lose nothing. Raises `ValueError` with the reason."""
    if len(text) > MAX_ARGUMENT_BYTES // 4 and len(text.encode(errors="replace")) > MAX_ARGUMENT_BYTES:
        raise ValueError(TOO_LARGE)
    value = parse_value(text) if text.strip() else None
    if isinstance(value, str) and value.lstrip().startswith("{"):  # Serialized twice.
        value = parse_value(value)
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise ValueError(f"they are a JSON {'array' if isinstance(value, list) else 'scalar'}")
    return value


def parse_value(text: str) -> Any:
    """Read JSON that has exactly one meaning. Raises `ValueError`."""
    try:
        value = _DECODER.decode(text)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    _check([value], 0)
    return value


def _unique_keys(pairs: list[tuple[str, Any]]) -> JSON:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        for key, value in pairs:
            if fields[key] != value:
                raise ValueError(f"the key {key!r} appears twice with different values")
    return fields


def _check(values: Any, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ValueError(TOO_DEEP)
    for value in values:
        kind = type(value)
        if kind is str:
            if not value.isascii() and SURROGATE.search(value):
                raise ValueError("a string holds half of a surrogate pair")
        elif kind is dict:
            _check((*value, *value.values()), depth + 1)
        elif kind is list:
            _check(value, depth + 1)
        elif kind is float and not math.isfinite(value):
            raise ValueError("a number is not finite")


# strict=False lets raw newlines and tabs stand in strings, where they have only one reading.
_DECODER = json.JSONDecoder(strict=False, object_pairs_hook=_unique_keys)
