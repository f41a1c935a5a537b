"""The JSON Schema keywords that `jsonschema` reads as Python would, read as the standard means them."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime, time
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any

from pydantic_core import SchemaError, SchemaValidator, core_schema

from ..._internal.json import JSON, omit

_TOKEN = re.compile(r"\\k<(?P<name>\w+)>|\\.|\[(?:\\.|[^\]\\])*\]|\(\?<(?![=!])|\$", re.S)
_IN_PYTHON = {"$": r"\Z", "(?<": "(?P<"}
# The offset is optional, as it is for Pydantic: many a server that says "date-time" means local time.
_TIME = r"\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?"
_FORMATS: dict[str, tuple[str, Callable[[str], Any]]] = {
    "time": (_TIME, time.fromisoformat),
    "date-time": (rf"\d{{4}}-\d\d-\d\d[T ]{_TIME}", datetime.fromisoformat),
    "duration": (r"-?P(?=.)(\d+Y)?(\d+M)?(\d+W)?(\d+D)?(T(?=.)(\d+H)?(\d+M)?(\d+(\.\d+)?S)?)?", str),
    "uri": (r"[A-Z][A-Z\d+.-]*:\S*", str),
    "hostname": (r"(?!-)[A-Z\d-]{1,63}(?<!-)(\.(?!-)[A-Z\d-]{1,63}(?<!-))*\.?", str),
}
_FORMATS_OF_JSONSCHEMA = ["date", "email", "ipv4", "ipv6", "uuid"]  # Its others vary with what is installed.
CHECKED_FORMATS = (*_FORMATS, *_FORMATS_OF_JSONSCHEMA)


@lru_cache(maxsize=1024)
def matcher(pattern: str) -> Callable[[str], Any]:
    """A test of whether a text holds `pattern`, an ECMAScript regular expression. Raises `ValueError`."""
    respelt = _TOKEN.sub(lambda m: f"(?P={m['name']})" if m["name"] else _IN_PYTHON.get(m[0], m[0]), pattern)
    with suppress(re.error, OverflowError):
        return re.compile(respelt).search
    try:  # Pydantic's engine has the \p{...} that Python's lacks, but no lookaround.
        return SchemaValidator(core_schema.str_schema(pattern=pattern)).isinstance_python
    except SchemaError:
        raise ValueError(f"the pattern {pattern!r:.200} is invalid or cannot be checked; rewrite it") from None


def validator_for(schema: JSON) -> Any:
    """A `jsonschema` validator of a tidied schema."""
    kind, formats = _validator_parts()
    return kind(schema, format_checker=formats)


@cache
def _validator_parts() -> tuple[Any, Any]:
    from jsonschema import Draft202012Validator, FormatChecker, ValidationError, validators

    def multiple_of(validator: Any, step: float, value: Any, schema: JSON) -> Iterator[Any]:
        if validator.is_type(value, "number") and _as_written(value) % _as_written(step):
            yield ValidationError(f"{value!r} is not a multiple of {step}")

    def pattern(validator: Any, wanted: str, value: Any, schema: JSON) -> Iterator[Any]:
        if isinstance(value, str) and not matcher(wanted)(value):
            yield ValidationError(f"{value!r} does not match {wanted!r}")

    def pattern_properties(validator: Any, patterns: JSON, value: Any, schema: JSON) -> Iterator[Any]:
        for wanted, inner in patterns.items() if isinstance(value, dict) else ():
            for key in filter(matcher(wanted), value):
                yield from validator.descend(value[key], inner, path=key)

    def additional_properties(validator: Any, others: Any, value: Any, schema: JSON) -> Any:
        if isinstance(value, dict) and (patterns := schema.get("patternProperties")):
            value = {key: item for key, item in value.items() if not any(matcher(p)(key) for p in patterns)}
            schema = omit(schema, "patternProperties")
        return Draft202012Validator.VALIDATORS["additionalProperties"](validator, others, value, schema)

    own = {"multipleOf": multiple_of, "pattern": pattern}
    own |= {"patternProperties": pattern_properties, "additionalProperties": additional_properties}
    formats = FormatChecker(_FORMATS_OF_JSONSCHEMA)
    for name, (shape, parse) in _FORMATS.items():
        formats.checks(name, ValueError)(_format(re.compile(shape, re.ASCII), parse))
    return validators.extend(Draft202012Validator, own), formats  # type: ignore[no-untyped-call]


def _format(shape: re.Pattern[str], parse: Callable[[str], Any]) -> Callable[[Any], bool]:
    return lambda value: not isinstance(value, str) or bool(shape.fullmatch(value.upper()) and parse(value.upper()))


def _as_written(number: Any) -> Any:
    """In binary, 19.99 is no multiple of 0.01."""
    return number if isinstance(number, int) else Fraction(str(number))
