"""A `jsonschema` validator, corrected for the keywords that it reads as Python would and not as the standard means.

Importing `jsonschema` is slow, so import this module only when a validator is needed.
"""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any

from jsonschema import Draft202012Validator, FormatChecker, ValidationError, validators

from ..._internal.json import JSON, omit
from .applicators import APPLICATORS
from .formats import LIBRARY_FORMATS, OWN_FORMATS
from .patterns import matcher
from .verdicts import current_verdicts

# A message is cut before this many options end.
_MAX_OPTIONS_SHOWN = 100


def validator_for(schema: JSON) -> Any:
    """Return a `jsonschema` validator for a tidied schema, to be used inside `with Verdicts(schema)`."""
    return _Validator(schema, format_checker=_FORMAT_CHECKER)


def _multiple_of(validator: Any, step: float, value: Any, schema: JSON) -> Iterator[ValidationError]:
    if not validator.is_type(value, "number"):
        return
    if _as_written(value) % _as_written(step) != 0:
        yield ValidationError(f"{value!r} is not a multiple of {step}")


def _as_written(number: float) -> int | Fraction:
    """Return the exact value of a number's decimal form. In binary, 19.99 is no multiple of 0.01."""
    if isinstance(number, int):
        return number
    return Fraction(str(number))


def _pattern(validator: Any, pattern: str, value: object, schema: JSON) -> Iterator[ValidationError]:
    if isinstance(value, str) and not matcher(pattern)(value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _pattern_properties(validator: Any, patterns: JSON, value: object, schema: JSON) -> Iterator[ValidationError]:
    if not isinstance(value, dict):
        return
    for pattern, subschema in patterns.items():
        matches = matcher(pattern)
        for key, item in value.items():
            if matches(key):
                yield from validator.descend(item, subschema, path=key)


def _additional_properties(validator: Any, subschema: object, value: object, schema: JSON) -> Any:
    # The library would run the patterns as Python's, so it is shown neither them nor the keys that they match.
    patterns = schema.get("patternProperties")
    if isinstance(value, dict) and patterns:
        value = {key: item for key, item in value.items() if not _matches_any(patterns, key)}
        schema = omit(schema, "patternProperties")
    library_check = Draft202012Validator.VALIDATORS["additionalProperties"]
    return library_check(validator, subschema, value, schema)


def _unique_items(validator: Any, is_required: bool, value: object, schema: JSON) -> Iterator[ValidationError]:
    if is_required and isinstance(value, list):
        distinct = set(map(current_verdicts.get().instances.fingerprint, value))
        if len(distinct) < len(value):
            yield ValidationError(f"{value!r} has non-unique elements")


def _enum(validator: Any, options: list[Any], value: object, schema: JSON) -> Iterator[ValidationError]:
    if not current_verdicts.get().is_among(value, options):
        yield ValidationError(f"{value!r} is not one of {options[:_MAX_OPTIONS_SHOWN]!r}")


def _matches_any(patterns: JSON, key: str) -> bool:
    return any(matcher(pattern)(key) for pattern in patterns)


def _build_format_checker() -> FormatChecker:
    checker = FormatChecker(LIBRARY_FORMATS)
    for name, own_format in OWN_FORMATS.items():
        register = checker.checks(name, raises=ValueError)
        register(own_format.check)
    return checker


_CORRECTED_KEYWORDS = {
    **APPLICATORS,
    "enum": _enum,
    "uniqueItems": _unique_items,
    "multipleOf": _multiple_of,
    "pattern": _pattern,
    "patternProperties": _pattern_properties,
    "additionalProperties": _additional_properties,
}
_Validator = validators.extend(Draft202012Validator, _CORRECTED_KEYWORDS)  # type: ignore[no-untyped-call]
_FORMAT_CHECKER = _build_format_checker()
