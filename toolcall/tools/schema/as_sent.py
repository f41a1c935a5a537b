"""Undoing the conversions that would change what a value means to a Python type.

Coercion may read `"5"` as `5`, but a user's validator or a strict type could tell the two apart. So Pydantic is given
the scalars as they were sent, and a conversion stays in the JSON only if it leads to the same Python value.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import partial, reduce
from itertools import count
from operator import getitem
from typing import Any

from pydantic import BaseModel

from ..._internal.json import JSON
from ...messages.arguments import parse_value
from .budget import OverBudgetError
from .jsonschemas import Path

# Each field that is tried by itself costs a validation of the whole value.
_MAX_FIELDS_TRIED = 100
# At all levels together. The fields after these stay as they were sent.
_MAX_TRIALS = 200

_Test = Callable[[Any], bool]


def with_sent_scalars(sent: Any, converted: Any) -> Any:
    """Return a copy of `converted`, which was made from `sent`, with each scalar as it was sent."""
    if type(converted) not in (dict, list):
        return sent
    if isinstance(sent, str):
        sent = parse_value(sent)
    if type(converted) is list:
        return list(map(with_sent_scalars, sent, converted))
    return {key: with_sent_scalars(sent[key], item) for key, item in converted.items()}


def with_converted_at(sent: Any, converted: Any, paths: list[Path]) -> Any:
    """Return a copy of `sent` with the scalars of `converted` at `paths`. The two have the same shape."""
    # The list lets the empty path be set like any other.
    mixed: Any = [with_sent_scalars(sent, converted)]
    for path in paths:
        *steps, last = (0, *path)
        holder = reduce(getitem, steps, mixed)
        holder[last] = reduce(getitem, path, converted)
    return mixed[0]


def keep_harmless_conversions(sent: Any, converted: Any, typed: Any, to_typed: Callable[[Any], Any]) -> Any:
    """Return `sent` with those fields of `converted` for which `to_typed` still returns `typed`."""
    return _convert_where(partial(means_the_same, sent, typed, to_typed), sent, converted, count(1))


def means_the_same(sent: Any, typed: Any, to_typed: Callable[[Any], Any], candidate: Any) -> bool:
    """Return whether `to_typed` makes of `candidate` what it made of `sent`, which is `typed`."""
    try:
        other = to_typed(candidate)
        # A deep model is too much for `repr`, and is compared part by part.
        with suppress(RecursionError):
            if _is_identical(typed, other):
                return True
        return _differs_by_chance(typed, other, to_typed(sent))
    except (RecursionError, OverBudgetError):
        raise
    except Exception:
        # A user's validator, or comparison, can raise anything.
        return False


def _convert_where(is_harmless: _Test, sent: Any, converted: Any, trials: Iterator[int]) -> Any:
    """Return `converted` if that is harmless, and otherwise try its fields one at a time."""
    if repr(sent) == repr(converted):
        return converted
    if next(trials) > _MAX_TRIALS:
        return sent
    if is_harmless(converted):
        return converted
    if type(sent) is not dict or len(sent) > _MAX_FIELDS_TRIED:
        return sent

    mixed = sent.copy()
    for key in sent:
        is_harmless_here = partial(_test_with_field, is_harmless, mixed, key)
        mixed[key] = _convert_where(is_harmless_here, sent[key], converted[key], trials)
    return mixed


def _test_with_field(test: _Test, whole: JSON, key: str, item: object) -> bool:
    return test({**whole, key: item})


def _is_identical(first: object, second: object) -> bool:
    # Equality is not enough, since 1, 1.0 and True are equal.
    return bool(first == second) and repr(first) == repr(second)


def _differs_by_chance(typed: object, other: object, repeated: object) -> bool:
    """Return whether `other` differs from `typed` only where `repeated` does too, as with a generated default.

    `repeated` is a second validation of the input that gave `typed`.
    """
    typed_parts = parts_of(typed)
    other_parts = parts_of(other)
    repeated_parts = parts_of(repeated)

    have_same_keys = typed_parts.keys() == other_parts.keys() == repeated_parts.keys()
    if typed_parts and have_same_keys and type(typed) is type(other):
        return all(_differs_by_chance(part, other_parts[key], repeated_parts[key]) for key, part in typed_parts.items())
    return _is_identical(typed, other) or not _is_identical(typed, repeated)


def parts_of(value: object) -> dict[Any, object]:
    """Return the fields or items of a validated value, by name or index."""
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    if isinstance(value, dict | BaseModel):
        return dict(value)
    return {}
