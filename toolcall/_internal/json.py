"""JSON in and out, and the limits on what a provider may send."""

import json
import re
from typing import Any

import jiter
import pydantic_core

JSON = dict[str, Any]

MAX_EVENT_BYTES = MAX_ARGUMENT_BYTES = 32 << 20
MAX_REPLY_BYTES = 128 << 20
MAX_DEPTH = 128
MAX_CALLS = 1024

SURROGATE = re.compile("[\ud800-\udfff]")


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


def encode(value: Any) -> bytes:
    """Compact UTF-8 JSON that any server reads: NaN becomes a string, and half a surrogate pair U+FFFD."""
    try:
        return pydantic_core.to_json(value, inf_nan_mode="strings")
    except pydantic_core.PydanticSerializationError:
        finite = json.loads(json.dumps(value, default=pydantic_core.to_jsonable_python), parse_constant=str)
        return well_formed(json.dumps(finite, ensure_ascii=False, separators=(",", ":"))).encode()


def sendable(body: JSON) -> JSON:
    """A copy of `body` as `encode` writes it, for an SDK that does its own encoding."""
    return loads(encode(body))  # type: ignore[no-any-return]


def dumps(value: Any) -> str:
    """Compact JSON text."""
    return encode(value).decode()


def well_formed(text: str) -> str:
    """Join surrogate pairs and replace lone halves, which UTF-8 cannot carry."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def merged(base: JSON, extra: JSON) -> JSON:
    """`base` overlaid with `extra`, nested objects key by key. Changes neither."""
    both = {k: merged(base[k], v) for k, v in extra.items() if isinstance(v, dict) and isinstance(base.get(k), dict)}
    return {**base, **extra, **both}


def without_none(**fields: Any) -> JSON:
    """The given fields, less those that are `None`."""
    return {key: value for key, value in fields.items() if value is not None}


def omit(fields: JSON, *keys: str) -> JSON:
    """A copy of `fields` without `keys`."""
    return {key: value for key, value in fields.items() if key not in keys}
