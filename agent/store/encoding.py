"""How items are written in a database, and the digests that find them. All of this is part of the stored format.

Theory of operation: a database never compares or indexes a user's text, only digests of it. So no character, length or
collation is special. An item is filed under *terms*: one for each prefix of its namespace, and one for each pairing of
such a prefix with a field of its value. A search reads the items filed under its own terms.
"""

import hashlib
import json
from itertools import chain
from typing import Any

from toolcall._internal.json import JSON, MAX_DEPTH

from .base import Address, Namespace

_JSON_TYPES = "dicts with string keys, lists, strings, finite numbers, booleans and None"


def encode(data: Any) -> bytes:
    """Return JSON as bytes. Escaped as ASCII, two lone surrogates would come back as one character."""
    text = json.dumps(data, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return text.encode(errors="surrogatepass")


def decode(data: bytes) -> Any:
    """Return what `encode` was given."""
    return json.loads(data)


def as_stored(fields: JSON, role: str) -> JSON:
    """Return a copy of a value or a filter in plain JSON types. Raises `TypeError` if that would change it."""
    if not isinstance(fields, dict):
        raise TypeError(f"A store's {role} is a dict, not {type(fields).__name__}.")
    rule = f"A {role} for a store in a database may hold only {_JSON_TYPES}."
    try:
        stored: JSON = decode(encode(fields))
    except (TypeError, ValueError, RecursionError) as error:
        raise TypeError(f"{rule} {error}.") from error
    # Python could write a deeper value and then fail to read it, which would break every search that met it.
    if _depth(stored) > MAX_DEPTH:
        raise TypeError(f"A {role} for a store in a database may be nested at most {MAX_DEPTH} levels deep.")
    if stored != fields:
        raise TypeError(f"{rule} Make each tuple a list, and each key a string.")
    return stored


def address_digest(address: Address) -> str:
    """Return the digest that identifies an item."""
    _require_strings(*address.namespace, address.key)
    return _digest(address)


def item_terms(namespace: Namespace, value: JSON) -> list[str]:
    """Return every term that an item is filed under."""
    fields = _field_digests(value)
    terms = []
    for length in range(len(namespace) + 1):
        prefix = _digest(namespace[:length])
        terms.append(prefix)
        terms += _pair(prefix, fields)
    return terms


def search_terms(prefix: Namespace, fields: JSON) -> list[str]:
    """Return the terms that an item must all be filed under to match a search. There is at least one."""
    _require_strings(*prefix)
    if not fields:
        return [_digest(prefix)]
    return _pair(_digest(prefix), _field_digests(fields))


def _depth(fields: JSON) -> int:
    depth = 0
    level: list[Any] = [fields]
    while level:
        depth += 1
        contents = chain.from_iterable(each.values() if isinstance(each, dict) else each for each in level)
        level = [content for content in contents if isinstance(content, dict | list)]
    return depth


def _pair(prefix: str, fields: list[str]) -> list[str]:
    return [_digest({prefix: field}) for field in fields]


def _field_digests(fields: JSON) -> list[str]:
    return [_digest([name, _canonical(content)]) for name, content in fields.items()]


def _canonical(data: Any) -> Any:
    """Return one form for all the values that are equal in Python, such as `1`, `1.0` and `True`."""
    match data:
        case dict():
            return {name: _canonical(data[name]) for name in sorted(data)}
        case list():
            return [_canonical(element) for element in data]
        case bool() | float() if data == int(data):
            return int(data)
    return data


def _digest(data: Any) -> str:
    return hashlib.sha256(encode(data)).hexdigest()[:40]


def _require_strings(*parts: object) -> None:
    for part in parts:
        if not isinstance(part, str):
            raise TypeError(f"A key and the parts of a namespace are strings, not {part!r:.100}. Use str() on it.")
