"""Reads the fields of a citation, whatever a host has put in them."""

from typing import cast

from toolcall._internal.json import JSON, well_formed
from toolcall.messages import Citation
from toolcall.wire.citations import Passage
from toolcall.wire.part import Part


def as_object(value: object) -> JSON:
    """Return `value` if it is an object, and otherwise an empty one."""
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[object]:
    """Return `value` if it is a list, and otherwise an empty one."""
    return value if isinstance(value, list) else []


def objects_in(value: object) -> list[JSON]:
    """Return the objects in a list."""
    return [item for item in as_list(value) if isinstance(item, dict)]


def source(
    *, url: object = None, title: object = None, source_id: object = None, quote: object = None, page: object = None
) -> Citation:
    """Return a citation with those of the fields that have a usable value."""
    if isinstance(source_id, int):
        source_id = str(source_id)
    texts = {"url": url, "title": title, "source_id": source_id, "quote": quote}
    fields: JSON = {name: well_formed(text) for name, text in texts.items() if text and isinstance(text, str)}
    if isinstance(page, int):
        fields["page"] = page
    return cast(Citation, fields)


def named_source(name: object, index: object, **fields: object) -> Citation:
    """Return a source that the caller named, with a URL or with anything else."""
    if isinstance(name, str) and name.startswith(("http://", "https://")):
        return source(url=name, source_id=index, **fields)
    return source(source_id=name or index, **fields)


def passage(
    start: object,
    end: object,
    part: Part | None = None,
    *,
    offset: int = 0,
    text: object = None,
    in_bytes: bool = False,
) -> Passage | None:
    """Return the passage between two indexes that count from `offset`, or `None` if either is missing."""
    if not isinstance(start, int) or not isinstance(end, int):
        return None
    words = text if isinstance(text, str) else None
    return Passage(offset + start, offset + end, part, words, in_bytes)
