"""Lossless readings of values that a model sent in the wrong JSON type."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pydantic_core import SchemaValidator, core_schema

from .._json import JSON
from ..messages.arguments import parse_value
from .jsonschemas import target, types_of

_NAMES = {str: "string", int: "integer", float: "number", bool: "boolean", dict: "object", list: "array"}
_NAMES[type(None)] = "null"
_INTEGER = SchemaValidator(core_schema.int_schema()).validate_python
_FLOAT = SchemaValidator(core_schema.float_schema(allow_inf_nan=False)).validate_python
_READERS: dict[str, tuple[Callable[[Any], Any], ...]] = {
    "integer": (_INTEGER,),
    "number": (_INTEGER, _FLOAT),
    "boolean": (SchemaValidator(core_schema.bool_schema()).validate_python,),
    "object": (parse_value,),
    "array": (parse_value,),
}
_SIMPLE = {"type", "properties", "required", "items", "additionalProperties", "description", "default", "$ref", "$defs"}


class Coercion:
    """One walk over a value beside its schema. It changes nothing that already fits, and never its input.

    `proven` stays true while the walk has itself checked every keyword that it met, which spares the far slower
    full validation for most calls.
    """

    def __init__(self, root: JSON, fits: Callable[[Any, Any], bool], nulls_mean_absent: bool) -> None:
        self.root, self.fits, self.nulls_mean_absent = root, fits, nulls_mean_absent
        self.proven = True
        self.not_finite: list[str] = []  # Pydantic would take "NaN" for a float, and NaN passes any `amount > limit`.
        self._chosen: dict[tuple[int, int], tuple[Any, Any]] = {}

    def read(self, value: Any, schema: Any) -> Any:
        """`value` in the types that `schema` asks for, as far as it has such a reading."""
        if not isinstance(schema, dict):
            self.proven &= schema
            # A copy, so that a tool that edits its arguments does not edit the history.
            return self.read(value, {}) if type(value) in (dict, list) else value
        if "$ref" in schema:
            value = self.read(value, target(self.root, schema["$ref"]))
        if not _SIMPLE.issuperset(schema):
            self.proven = False
            for part in schema.get("allOf", ()):
                value = self.read(value, part)
            if branches := schema.get("anyOf") or schema.get("oneOf"):
                value = self._choose(value, branches)
        if "type" in schema and schema["type"] != _NAMES.get(type(value)):
            value = self._retype(value, types_of(schema))
        if type(value) is dict:
            return self._object(value, schema)
        if type(value) is list:
            first, rest = schema.get("prefixItems", ()), schema.get("items", True)
            return [self.read(item, first[at] if at < len(first) else rest) for at, item in enumerate(value)]
        return value

    def _object(self, value: JSON, schema: JSON) -> JSON:
        known, required = schema.get("properties", {}), schema.get("required", ())
        others = True if "patternProperties" in schema else schema.get("additionalProperties", True)
        fields = {}
        for key, item in value.items():
            left_out = item is None and self.nulls_mean_absent and key in known and key not in required
            if not left_out or self.fits(None, known[key]):
                fields[key] = self.read(item, known.get(key, others))
        for key in required:
            self.proven &= key in fields
        return fields

    def _retype(self, value: Any, wanted: list[str]) -> Any:
        if _is_one_of(value, wanted):
            return value
        for kind in wanted:
            for reader in _READERS.get(kind, ()):
                with suppress(ValueError, TypeError):
                    if _is_one_of(reading := reader(value), [kind]):
                        return reading
        self.proven = False
        if "number" in wanted and isinstance(value, str):
            with suppress(ValueError):
                if not math.isfinite(float(value)):
                    self.not_finite.append(value)
        return value

    def _choose(self, value: Any, branches: list[Any]) -> Any:
        key = id(value), id(branches)  # Remembered, or nested unions would cost branches to the power of depth.
        if key not in self._chosen:
            self._chosen[key] = value, self._first_fit(value, branches)
        return self._chosen[key][1]

    def _first_fit(self, value: Any, branches: list[Any]) -> Any:
        possible = [branch for branch in branches if branch != {"type": "null"}]
        if value is None:
            return value
        if len(possible) == 1:
            return self.read(value, possible[0])
        if any(self.fits(value, branch) for branch in possible):
            return value
        readings = ((self.read(value, branch), branch) for branch in possible)
        return next((reading for reading, branch in readings if self.fits(reading, branch)), value)


def _is_one_of(value: Any, kinds: list[str]) -> bool:
    kind = _NAMES.get(type(value))
    return kind in kinds or (kind == "integer" and "number" in kinds)
