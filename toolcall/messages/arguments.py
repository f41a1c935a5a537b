"""The one strict reading of a finished call's arguments."""

import json
import math
from collections.abc import Iterable
from typing import Any

from .._internal.json import JSON, MAX_ARGUMENT_BYTES, MAX_DEPTH, SURROGATE

TOO_DEEP = f"they are nested more than {MAX_DEPTH} levels deep"
TOO_LARGE = f"they are larger than {MAX_ARGUMENT_BYTES >> 20} MiB"


def parse_arguments(text: str) -> JSON:
    """Read `text` as one JSON object, allowing only repairs that lose nothing. Raises `ValueError` with the reason."""
    if _is_too_large(text):
        raise ValueError(TOO_LARGE)
    if not text.strip():
        return {}

    value = parse_value(text)
    is_serialized_twice = isinstance(value, str) and value.lstrip().startswith("{")
    if is_serialized_twice:
        value = parse_value(value)

    if value is None:
        return {}
    if isinstance(value, list):
        raise ValueError("they are a JSON array")
    if not isinstance(value, dict):
        raise ValueError("they are a JSON scalar")
    return value


def parse_value(text: str) -> Any:
    """Read JSON that has exactly one meaning. Raises `ValueError`."""
    try:
        value = _DECODER.decode(text)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    _check_values([value], 0)
    return value


def _is_too_large(text: str) -> bool:
    # A character takes at most four bytes, so most texts need not be encoded to tell.
    if len(text) <= MAX_ARGUMENT_BYTES // 4:
        return False
    return len(text.encode(errors="replace")) > MAX_ARGUMENT_BYTES


def _build_object(pairs: list[tuple[str, Any]]) -> JSON:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        for key, value in pairs:
            if fields[key] != value:
                raise ValueError(f"the key {key!r} appears twice with different values")
    return fields


def _check_values(values: Iterable[Any], depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ValueError(TOO_DEEP)
    for value in values:
        kind = type(value)
        if kind is str:
            if not value.isascii() and SURROGATE.search(value):
                raise ValueError("a string holds half of a surrogate pair")
        elif kind is dict:
            _check_values((*value, *value.values()), depth + 1)
        elif kind is list:
            _check_values(value, depth + 1)
        elif kind is float and not math.isfinite(value):
            raise ValueError("a number is not finite")


# strict=False lets raw newlines and tabs stand in strings, where they have only one reading.
_DECODER = json.JSONDecoder(strict=False, object_pairs_hook=_build_object)
