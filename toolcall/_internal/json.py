"""JSON in and out, and the limits on what a provider may send."""

import json
import re
from collections.abc import Mapping
from typing import Any

import jiter
import pydantic_core

JSON = dict[str, Any]

_MIB = 1024 * 1024

MAX_EVENT_BYTES = 32 * _MIB
MAX_ARGUMENT_BYTES = 32 * _MIB
MAX_REPLY_BYTES = 128 * _MIB
MAX_PARSED_BYTES = 320 * _MIB
MAX_ERROR_BYTES = 1 * _MIB
MAX_DEPTH = 128
MAX_CALLS = 1024

SURROGATE = re.compile("[\ud800-\udfff]")

# About how much memory each mark stands for once it is parsed: a small dict, a list, and one more value in either.
_PARSED_BYTES_BY_MARK = {b"{": 192, b"[": 96, b",": 48}


def loads(data: bytes) -> Any:
    """Parse what a provider sent. Raises `ValueError`."""
    try:
        return jiter.from_json(data, cache_mode="keys")
    except ValueError:
        # jiter refuses half a surrogate pair, raw control characters and deep nesting. Hosts send all three.
        try:
            return json.loads(data, strict=False)
        except RecursionError:
            raise ValueError("the JSON is nested too deeply") from None


def parsed_size(data: bytes) -> int:
    """Estimate the memory that the values in a piece of JSON would take, apart from their text.

    Marks inside strings count too, since a call's arguments are JSON in a string.
    """
    return sum(data.count(mark) * size for mark, size in _PARSED_BYTES_BY_MARK.items())


def encode(value: Any) -> bytes:
    """Return compact UTF-8 JSON that any server can read.

    NaN and the infinities become strings, and half a surrogate pair becomes U+FFFD.
    """
    try:
        return pydantic_core.to_json(value, inf_nan_mode="strings")
    except pydantic_core.PydanticSerializationError:
        return _encode_with_surrogates(value)


def _encode_with_surrogates(value: Any) -> bytes:
    """Encode with the standard library, which is slower but accepts half a surrogate pair."""
    lenient_text = json.dumps(value, default=pydantic_core.to_jsonable_python)
    finite_value = json.loads(lenient_text, parse_constant=str)
    text = json.dumps(finite_value, ensure_ascii=False, separators=(",", ":"))
    return well_formed(text).encode()


def sendable(body: JSON) -> JSON:
    """Return a copy of `body` as `encode` writes it, for an SDK that does its own encoding."""
    return loads(encode(body))  # type: ignore[no-any-return]


def dumps(value: Any) -> str:
    """Return `value` as compact JSON text."""
    return encode(value).decode()


def well_formed(text: str) -> str:
    """Join surrogate pairs and replace lone halves, which UTF-8 cannot carry."""
    code_units = text.encode("utf-16", "surrogatepass")
    return code_units.decode("utf-16", "replace")


def merged(base: JSON, extra: JSON) -> JSON:
    """Return `base` overlaid with `extra`, merging nested objects key by key. Neither argument is changed."""
    result = {**base, **extra}
    for key, value in extra.items():
        existing = base.get(key)
        if isinstance(existing, dict) and isinstance(value, dict):
            result[key] = merged(existing, value)
    return result


def leaves(fields: Mapping[str, Any], parent: tuple[str, ...] = ()) -> dict[tuple[str, ...], Any]:
    """Return the values in nested objects, each by the keys that lead to it. A list counts as one value."""
    found = {}
    for key, value in fields.items():
        path = (*parent, key)
        if isinstance(value, Mapping) and value:
            found.update(leaves(value, path))
        else:
            found[path] = value
    return found


def without_none(**fields: Any) -> JSON:
    """Return the given fields, except those that are `None`."""
    return {key: value for key, value in fields.items() if value is not None}


def omit(fields: JSON, *keys: str) -> JSON:
    """Return a copy of `fields` without `keys`."""
    return {key: value for key, value in fields.items() if key not in keys}
