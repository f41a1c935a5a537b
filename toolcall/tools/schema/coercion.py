"""Lossless readings of values that a model sent in the wrong JSON type."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pydantic_core import SchemaValidator, core_schema

from ..._internal.json import JSON
from ...messages.arguments import parse_value
from .jsonschemas import target, types_of
from .keywords import matcher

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
_MOST_FIELDS = 100  # Each costs a validation of the whole.
_EXACT_BELOW = 2**53
_SIMPLE = {"type", "properties", "required", "items", "additionalProperties", "description", "default", "$ref", "$defs"}


class Coercion:
    """One walk over a value beside its schema. It changes nothing that already fits, and never its input.

    Attributes:
        proven: The walk has itself checked every keyword that it met, which spares the far slower full validation.
        faults: What a validator would let through.
        repairs: How many values it read as another type, or left out.
        drops_undeclared: The reading is for Pydantic, which would lose the keys that its type does not name.
        undeclared: How many keys it met that their object's schema does not name.
    """

    def __init__(
        self, root: JSON, fits: Callable[[Any, Any], bool], nulls_mean_absent: bool, drops_undeclared: bool
    ) -> None:
        self.drops_undeclared = drops_undeclared
        self.root, self.fits, self.nulls_mean_absent = root, fits, nulls_mean_absent
        self.proven = True
        self.faults: list[str] = []
        self.repairs = self.undeclared = 0
        self._chosen: dict[tuple[int, int], tuple[Any, Any, Coercion]] = {}

    def read(self, value: Any, schema: Any) -> Any:
        """`value` in the types that `schema` asks for, as far as it has such a reading."""
        if not isinstance(schema, dict):
            self.proven &= schema
            # A copy, so that a tool that edits its arguments does not edit the history.
            return self.read(value, {}) if type(value) in (dict, list) else value
        if "$ref" in schema:
            value = self.read(value, target(self.root, schema["$ref"]))
            if len(schema) == 1:
                return value
        if not _SIMPLE.issuperset(schema):
            self.proven &= type(value) is str and value == schema.get("const") and len(schema.keys() - _SIMPLE) == 1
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
        fields = {}
        for key, item in value.items():
            if key not in known:
                self.undeclared += "properties" in schema
                fields[key] = self._other(key, item, schema)
            elif item is None and self.nulls_mean_absent and key not in required and not self.fits(None, known[key]):
                self.repairs += 1
            else:
                fields[key] = self.read(item, known[key])
        for key in required:
            self.proven &= key in fields
        return fields

    def _other(self, key: str, item: Any, schema: JSON) -> Any:
        if "patternProperties" in schema:
            patterns = schema["patternProperties"]
            if parts := [part for pattern, part in patterns.items() if matcher(pattern)(str(key))]:
                return self.read(item, {"allOf": parts})
        return self.read(item, schema.get("additionalProperties", True))

    def _retype(self, value: Any, wanted: list[str]) -> Any:
        if _is_one_of(value, wanted):
            return value
        if "integer" in wanted and type(value) is float and abs(value) >= _EXACT_BELOW:
            self.faults.append(f"{value!r} may have lost digits; write an integer with no decimal point or exponent")
            return value
        for kind in wanted:
            for reader in _READERS.get(kind, ()):
                with suppress(ValueError, TypeError):
                    if _is_one_of(reading := reader(value), [kind]):
                        self.repairs += 1
                        return reading
        self.proven = False
        if "number" in wanted and isinstance(value, str):
            with suppress(ValueError):
                if not math.isfinite(float(value)):  # Pydantic would take "NaN", which passes any `amount > limit`.
                    self.faults.append(f"{value!r} is not a finite number")
        return value

    def _choose(self, value: Any, branches: list[Any]) -> Any:
        if value is None:
            return value
        possible = [branch for branch in branches if branch != {"type": "null"}]
        if len(possible) == 1:
            return self.read(value, possible[0])
        key = id(value), id(branches)  # Remembered, or nested unions would cost branches to the power of depth.
        if key not in self._chosen:
            self._chosen[key] = value, *self._best_fit(value, possible)
        _, reading, walk = self._chosen[key]
        self.faults += walk.faults
        self.repairs += walk.repairs
        self.undeclared += walk.undeclared
        return reading

    def _best_fit(self, value: Any, branches: list[Any]) -> tuple[Any, "Coercion"]:
        """The reading by the fitting branch that ignores the fewest keys, and then needs the fewest repairs."""
        rest = []
        for branch in branches:
            if _has_other_tag(value, branch, self.root):
                continue
            walk = self._fork()
            reading = walk.read(value, branch)
            if walk.proven and not (walk.undeclared or walk.repairs or walk.faults):
                return reading, walk
            rest.append((walk, reading, branch))
        rest.sort(key=lambda tried: (tried[0].undeclared, tried[0].repairs))
        if not self.drops_undeclared:  # Nothing is lost by taking the value as it is.
            rest.sort(key=lambda tried: tried[0].repairs > 0)
        for walk, reading, branch in rest:
            if not walk.faults and (walk.proven or self.fits(reading, branch)):
                # Pydantic would still prefer a branch that ignores fewer keys, NaN and all.
                walk.faults = [f for other, *_ in rest if other.undeclared < walk.undeclared for f in other.faults]
                return reading, walk
        walk = self._fork()
        walk.faults = list(dict.fromkeys(fault for other, *_ in rest for fault in other.faults))
        return value, walk

    def _fork(self) -> "Coercion":
        walk = Coercion(self.root, self.fits, self.nulls_mean_absent, self.drops_undeclared)
        walk._chosen = self._chosen
        return walk


def with_scalars_of(sent: Any, reading: Any) -> Any:
    """A copy of `reading`, which was made from `sent`, with each scalar as it was sent."""
    if type(reading) not in (dict, list):
        return sent
    sent = parse_value(sent) if isinstance(sent, str) else sent
    if type(reading) is list:
        return list(map(with_scalars_of, sent, reading))
    return {key: with_scalars_of(sent[key], item) for key, item in reading.items()}


def converted_where(is_right: Callable[[Any], bool], sent: Any, converted: Any) -> Any:
    """`converted`, but with each field as it was `sent` unless `is_right` takes the whole with that field converted."""
    if repr(sent) == repr(converted) or is_right(converted):
        return converted
    if type(sent) is not dict or len(sent) > _MOST_FIELDS:
        return sent
    mixed = sent.copy()
    for key in sent:
        mixed[key] = converted_where(lambda item: is_right({**mixed, key: item}), sent[key], converted[key])  # noqa: B023
    return mixed


def _has_other_tag(value: Any, branch: Any, root: JSON) -> bool:
    """Whether a text constant rules `branch` out, so that a tagged union is not walked once for each member."""
    if type(value) is not dict or not isinstance(branch, dict):
        return False
    if "$ref" in branch:
        return _has_other_tag(value, target(root, branch["$ref"]), root)
    tags = ((key, part.get("const")) for key, part in branch.get("properties", {}).items() if isinstance(part, dict))
    return any(type(tag) is str and type(value.get(key)) is str and value[key] != tag for key, tag in tags)


def _is_one_of(value: Any, kinds: list[str]) -> bool:
    kind = _NAMES.get(type(value))
    return kind in kinds or (kind == "integer" and "number" in kinds)
