"""The part of `config["metadata"]` that a thread keeps, and the terms that it is found by.

A term is a digest of one key with its value. A database compares only terms, so no character, length or collation is
special, and there is no near match. How a term is made is part of the stored format.
"""

import hashlib
import json
import logging
from collections.abc import Mapping
from typing import Any
from uuid import UUID

from toolcall._internal.json import JSON

logger = logging.getLogger("toolcall")

_MAX_DEPTH = 128


def storable(metadata: object) -> JSON:
    """Return a copy of the entries that are JSON. The others are no error, since hooks and tools may want them."""
    if not isinstance(metadata, Mapping):
        return {}
    kept: JSON = {}
    for key, value in metadata.items():
        try:
            kept |= as_json({key: value})
        except ValueError as error:
            logger.info("The metadata %.100r is not stored with the thread: %s.", key, error)
    return kept


def as_json(metadata: Mapping[str, Any]) -> JSON:
    """Return a copy as it would be read back, with a `UUID` as its text. Raises `ValueError` if it is not JSON."""
    return decode(encode(_plain(metadata, depth=0)))


def encode(metadata: JSON) -> bytes:
    """Return the stored form. Escaped as ASCII, two lone surrogates would come back as one character."""
    text = json.dumps(metadata, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return text.encode(errors="surrogatepass")


def decode(stored: bytes) -> JSON:
    """Return what `encode` was given."""
    metadata: JSON = json.loads(stored)
    return metadata


def terms_of(metadata: JSON) -> list[str]:
    """Return a term for each entry."""
    entries = [{key: _canonical(value)} for key, value in metadata.items()]
    return [hashlib.sha256(encode(entry)).hexdigest()[:32] for entry in entries]


def _plain(value: object, depth: int) -> Any:
    if depth > _MAX_DEPTH:
        raise ValueError(f"it is nested more than {_MAX_DEPTH} deep")
    match value:
        case None | str() | int() | float():
            return value
        case UUID():
            return str(value)
        case list() | tuple():
            return [_plain(element, depth + 1) for element in value]
        case Mapping():
            if not all(isinstance(key, str) for key in value):
                raise ValueError("a key is not a string")
            return {key: _plain(element, depth + 1) for key, element in value.items()}
    raise ValueError(f"the type {type(value).__name__} is not JSON")


def _canonical(value: Any) -> Any:
    """Return one form for equal JSON values: keys have no order, and `1.0` is the number `1`."""
    match value:
        case dict():
            return {key: _canonical(value[key]) for key in sorted(value)}
        case list():
            return [_canonical(element) for element in value]
        case float() if value.is_integer():
            return int(value)
    return value
