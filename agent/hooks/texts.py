"""Rewriting all the text in a Python value, however it is nested."""

import copy
import dataclasses
import re
from collections.abc import Callable, Collection, Container, Mapping
from contextlib import suppress
from decimal import Decimal
from ipaddress import IPv4Address, IPv6Address
from pathlib import PurePath
from typing import Any, NamedTuple

from pydantic import AnyUrl, BaseModel, NameEmail

Change = Callable[[str], str]

_WRITTEN_AS_TEXT = (int, float, Decimal, IPv4Address, IPv6Address, PurePath, AnyUrl, NameEmail)
_COLLECTIONS = (list, tuple, set, frozenset)
# These hold the arguments of a call, which are content whatever their keys are.
_ARGUMENT_KEYS = ("input", "args", "resolved_args")
# What `rewrite` adds to a key that it has made the same as another.
_KEY_NUMBER = re.compile(r" \(\d+\)$")


class Skip(NamedTuple):
    """What to leave alone: the values under some keys, and perhaps the keys themselves."""

    values_of: Container[str] = ()
    keys: bool = False


NOTHING = Skip()


def rewrite(value: Any, change: Change, skip: Skip = NOTHING, ancestors: tuple[int, ...] = ()) -> Any:
    """Return `value` with `change` applied to its strings, keys and numbers.

    A part that does not change is returned as the same object. A number that changes becomes a string, and a
    dataclass or Pydantic model that changes becomes a dict.

    Args:
        ancestors: The ids of the containers that `value` is in, which stop the walk at a cycle.
    """
    if isinstance(value, bool) or id(value) in ancestors:
        return value
    if isinstance(value, str):
        return _rewrite_scalar(value, value, change)
    if isinstance(value, _WRITTEN_AS_TEXT):
        return _rewrite_scalar(value, str(value), change)
    if isinstance(value, bytes):
        return _rewrite_bytes(value, change)

    ancestors = (*ancestors, id(value))
    if isinstance(value, _COLLECTIONS):
        return _rewrite_items(value, change, skip, ancestors)
    return _rewrite_fields(value, change, skip, ancestors)


def texts_in(value: Any, skip: Skip = NOTHING) -> list[str]:
    """Return each text that `rewrite` would look at."""
    texts: list[str] = []

    def collect(text: str) -> str:
        texts.append(text)
        return text

    rewrite(value, collect, skip)
    return texts


def has_colliding_keys(value: Any, change: Change) -> bool:
    """Return whether `change` makes two keys of one dict the same, or an earlier `rewrite` has."""
    if isinstance(value, list | tuple):
        return any(has_colliding_keys(item, change) for item in value)
    if not isinstance(value, Mapping):
        return False
    keys = set()
    for key in value:
        changed = rewrite(key, change)
        keys.add(key if changed is key else _KEY_NUMBER.sub("", str(changed)))
    return len(keys) < len(value) or has_colliding_keys(list(value.values()), change)


def with_classes_of(original: Any, rewritten: Any) -> Any:
    """Return `rewritten` with the models and dataclasses that `rewrite` made into dicts as instances again."""
    if rewritten is original:
        return original
    if isinstance(original, list | tuple):
        return type(rewritten)(map(with_classes_of, original, rewritten))
    if not isinstance(rewritten, dict):
        return rewritten

    old_fields = _fields_of(original)
    fields = {key: with_classes_of(old_fields.get(key), item) for key, item in rewritten.items()}
    if isinstance(original, Mapping) or fields.keys() != old_fields.keys():
        return fields
    if isinstance(original, BaseModel):
        return original.model_copy(update=fields)
    instance = copy.copy(original)
    for name, item in fields.items():
        object.__setattr__(instance, name, item)  # It may be frozen.
    return instance


def _rewrite_scalar(value: object, text: str, change: Change) -> object:
    changed = change(text)
    if changed == text:
        return value
    return changed


def _rewrite_bytes(value: bytes, change: Change) -> bytes:
    # Binary data is left alone.
    with suppress(UnicodeDecodeError):
        text = value.decode()
        changed = change(text)
        if changed != text:
            return changed.encode()
    return value


def _rewrite_items(value: Collection[object], change: Change, skip: Skip, ancestors: tuple[int, ...]) -> object:
    items = []
    has_changed = False
    for item in value:
        new_item = rewrite(item, change, skip, ancestors)
        items.append(new_item)
        if new_item is not item:
            has_changed = True

    if not has_changed:
        return value
    # A subclass, such as a named tuple, may not be built from its items.
    plain_type = next(kind for kind in _COLLECTIONS if isinstance(value, kind))
    return plain_type(items)


def _rewrite_fields(value: object, change: Change, skip: Skip, ancestors: tuple[int, ...]) -> object:
    fields: dict[object, object] = {}
    has_changed = False
    for key, item in _fields_of(value).items():
        new_key = key
        new_item = item
        if key not in skip.values_of:
            if not skip.keys:
                new_key = rewrite(key, change)
            inner_skip = Skip(keys=skip.keys) if key in _ARGUMENT_KEYS else skip
            new_item = rewrite(item, change, inner_skip, ancestors)
        if new_key is not key or new_item is not item:
            has_changed = True

        # Two keys may have been given the same replacement.
        if new_key in fields:
            new_key = f"{new_key} ({len(fields) + 1})"
        fields[new_key] = new_item

    if not has_changed:
        return value
    return fields


def _fields_of(value: object) -> Mapping[Any, object]:
    """Return the fields of a mapping, a Pydantic model or a dataclass. Any other object has none."""
    if isinstance(value, BaseModel):
        return dict(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return value
    return {}
