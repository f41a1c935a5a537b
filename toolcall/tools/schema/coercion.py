"""Converting, without loss, the values that a model sent in the wrong JSON type."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from pydantic_core import SchemaValidator, core_schema

from ..._internal.json import JSON
from ...messages.arguments import parse_value
from .budget import current_budget, with_stack_room
from .guesses import Guess, guess_in
from .jsonschemas import Path, target, types_of
from .patterns import matcher
from .unknown import is_closed

_JSON_TYPES: dict[type, str] = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    dict: "object",
    list: "array",
    type(None): "null",
}

_to_integer = SchemaValidator(core_schema.int_schema()).validate_python
_to_float = SchemaValidator(core_schema.float_schema(allow_inf_nan=False)).validate_python
_to_boolean = SchemaValidator(core_schema.bool_schema()).validate_python

# The conversions to try for each JSON type, in order.
_CONVERTERS: dict[str, tuple[Callable[[Any], Any], ...]] = {
    "integer": (_to_integer,),
    "number": (_to_integer, _to_float),
    "boolean": (_to_boolean,),
    "object": (parse_value,),
    "array": (parse_value,),
}

# From here on, a float cannot hold every integer.
_FIRST_INEXACT_FLOAT = 2**53

# Measuring the stack and remembering results are slow, so neither is done within this many nested references.
_SHALLOW_REFERENCES = 2

# Each level copies the notes from the level below, with longer paths. Past the first levels, that is charged for.
_FREE_DEPTH = 16
_SECONDS_PER_NOTE = 2e-6

# The keywords that the walk checks in full, or that check nothing.
_CHECKED_KEYWORDS = {
    "$defs",
    "$ref",
    "additionalProperties",
    "default",
    "description",
    "items",
    "properties",
    "required",
    "type",
}
_NULL_SCHEMA = {"type": "null"}


class Rules(NamedTuple):
    """What a walk needs to know.

    Attributes:
        root: The whole schema, which references point into.
        fits: Fully validates a value against a subschema.
        null_is_absent: Whether to leave out a null in the optional property with this name and schema.
        is_for_pydantic: The result is for Pydantic, which would lose the keys that its type does not name.
        aliases: The other names under which Pydantic may read a property.
    """

    root: JSON
    fits: Callable[[Any, Any], bool]
    null_is_absent: Callable[[str, Any], bool]
    is_for_pydantic: bool
    aliases: Mapping[str, list[str]]


class _Attempt(NamedTuple):
    """The result of reading a value as one branch of a union."""

    branch: Any
    converted: Any
    walk: "Coercion"


class Coercion:
    """One walk over a value beside its schema. It changes nothing that already fits, and never its input.

    Attributes:
        is_proven: The walk has itself checked every keyword that it met, which spares the far slower full validation.
        faults: What is wrong, although a validator would let it through.
        repair_count: How many values it has converted or left out.
        undeclared_count: How many keys it has met that their object's schema does not name.
        unknown: Those of them for which that schema makes no provision.
        unset: The names of the properties that were given no value, at any level.
        guesses: The values that Pydantic would, or might, guess at.
        quoted_options: Where it has converted a text to an option of an `enum` or `const`.
    """

    def __init__(self, rules: Rules) -> None:
        self.is_proven = True
        self.faults: list[str] = []
        self.repair_count = 0
        self.undeclared_count = 0
        self.unknown: list[Path] = []
        self.unset: set[str] = set()
        self.guesses: list[Guess] = []
        self.quoted_options: list[Path] = []

        self._rules = rules
        self._root = rules.root
        # The way to the value that is being read, from where this walk began.
        self._path: list[str | int] = []
        self._open_references = 0
        # The attempt for each value and union or definition, by their ids. Without it, a recursive schema would cost
        # branches to the power of depth. The value is kept with it, so that its id is not used again.
        self._choices: dict[tuple[int, int], tuple[object, _Attempt]] = {}

    def read(self, value: Any, schema: Any) -> Any:
        """Return `value` in the types that `schema` asks for, as far as it can be converted.

        A part that needs no change is returned itself, so that what is known about it can be found by its id.
        """
        # This runs for every value in the arguments, so its common path makes few calls.
        if not isinstance(schema, dict):
            # The schema `true` accepts anything, and `false` nothing.
            if not schema:
                self.is_proven = False
            return value

        if "$ref" in schema:
            value = self._read_reference(value, schema["$ref"])
            if len(schema) == 1:
                return value

        if not _CHECKED_KEYWORDS.issuperset(schema):
            if not _only_adds_matching_const(schema, value):
                self.is_proven = False
            for part in schema.get("allOf", ()):
                value = self.read(value, part)
            branches = schema.get("anyOf") or schema.get("oneOf")
            if branches:
                value = self._read_union(value, branches)
            if self._is_guess(value, schema):
                return value
            if type(value) is str and ("enum" in schema or "const" in schema):
                value = self._read_option(value, schema)

        if "type" in schema and schema["type"] != _JSON_TYPES.get(type(value)):
            value = self._convert(value, types_of(schema))

        repairs_before = self.repair_count
        converted: object
        if type(value) is dict:
            converted = self._read_object(value, schema)
        elif type(value) is list:
            converted = self._read_array(value, schema)
        else:
            return value
        return converted if self.repair_count > repairs_before else value

    def _read_reference(self, value: Any, ref: str) -> Any:
        schema = target(self._root, ref)
        self._open_references += 1
        if self._open_references <= _SHALLOW_REFERENCES:
            converted = self.read(value, schema)
        else:
            key = (id(value), id(schema))
            if key not in self._choices:
                walk = self._fork()
                converted = with_stack_room(partial(walk.read, value, schema))
                self._choices[key] = (value, _Attempt(schema, converted, walk))
            converted = self._adopt(self._choices[key][1])
        self._open_references -= 1
        return converted

    def _read_array(self, value: list[Any], schema: JSON) -> list[Any]:
        prefix_schemas = schema.get("prefixItems", ())
        other_schema = schema.get("items", True)
        items = []
        path = self._path
        path.append(0)
        for index, item in enumerate(value):
            path[-1] = index
            item_schema = prefix_schemas[index] if index < len(prefix_schemas) else other_schema
            items.append(self.read(item, item_schema))
        path.pop()
        return items

    def _read_object(self, value: JSON, schema: JSON) -> JSON:
        properties = schema.get("properties", {})
        required = schema.get("required", ())

        fields = {}
        path = self._path
        path.append("")
        for key, item in value.items():
            path[-1] = key
            if key not in properties:
                fields[key] = self._read_undeclared(key, item, schema)
            elif item is None and key not in required and self._rules.null_is_absent(key, properties[key]):
                self.repair_count += 1
            else:
                fields[key] = self.read(item, properties[key])
        path.pop()

        if fields.keys() != properties.keys():
            self.unset.update(properties.keys() - fields.keys())
        for key in required:
            if key not in fields:
                self.is_proven = False
        return fields

    def _read_undeclared(self, key: str, item: Any, schema: JSON) -> Any:
        """Read the value of a key that is not among the `properties` of an object's `schema`."""
        if isinstance(schema.get("propertyNames"), dict):
            self._note_guesses(key, schema["propertyNames"])

        item_schema = _schema_of_undeclared(key, schema)
        if "properties" in schema:
            self.undeclared_count += 1
            if item_schema is True and self._lists_every_key(schema):
                self.unknown.append(tuple(self._path))
            for name in self._rules.aliases.get(key, ()):
                if name in schema["properties"]:
                    self._note_guesses(item, schema["properties"][name])
                    break
        return self.read(item, item_schema)

    def _lists_every_key(self, schema: JSON) -> bool:
        # In a written schema, an inner object with an empty list of properties is a common way to say "any object".
        has_list = self._rules.is_for_pydantic or schema["properties"] or schema is self._root
        return bool(has_list) and is_closed(schema)

    def _is_guess(self, value: Any, schema: JSON) -> bool:
        """Return whether it would take a guess to read `value` as `schema`, and note it if so."""
        guess = guess_in(value, schema)
        if guess is None:
            return False
        self.guesses.append(guess._replace(path=tuple(self._path)))
        self.is_proven = False
        return True

    def _note_guesses(self, value: Any, schema: Any) -> None:
        """Note the guesses in a value that is not itself converted."""
        walk = self._fork()
        walk.read(value, schema)
        self._adopt_guesses(walk)

    def _adopt_guesses(self, walk: "Coercion") -> None:
        for guess in dict.fromkeys(walk.guesses):
            self.guesses.append(guess._replace(path=(*self._path, *guess.path)))

    def _read_option(self, text: str, schema: JSON) -> Any:
        """Return the option of an `enum` or `const` that `text` spells, or else `text`."""
        options = schema["enum"] if "enum" in schema else [schema["const"]]
        if text in options or "string" in types_of(schema):
            return text
        for option in options:
            if type(option) in (int, float, bool) and _spells(text, option):
                self.repair_count += 1
                self.quoted_options.append(tuple(self._path))
                return option
        return text

    def _convert(self, value: Any, wanted: list[str]) -> Any:
        """Return `value` as the first of the `wanted` types that it converts to, or else unchanged."""
        if _has_type(value, wanted):
            return value
        if type(value) is bool and self._is_guess(value, {"type": wanted}):
            return value
        if "integer" in wanted and type(value) is float and abs(value) >= _FIRST_INEXACT_FLOAT:
            self.faults.append(f"{value!r} may have lost digits; write an integer with no decimal point or exponent")
            return value

        for json_type in wanted:
            for converter in _CONVERTERS.get(json_type, ()):
                with suppress(ValueError, TypeError):
                    converted = converter(value)
                    if _has_type(converted, [json_type]):
                        self.repair_count += 1
                        return converted

        self.is_proven = False
        # Pydantic would accept "NaN", which passes any check of the form `amount > limit`.
        if "number" in wanted and _is_non_finite_text(value):
            self.faults.append(f"{value!r} is not a finite number")
        return value

    def _read_union(self, value: Any, branches: list[Any]) -> Any:
        if value is None:
            return value
        non_null_branches = [branch for branch in branches if branch != _NULL_SCHEMA]
        if len(non_null_branches) == 1:
            return self.read(value, non_null_branches[0])

        key = (id(value), id(branches))
        if key not in self._choices:
            self._choices[key] = (value, self._choose_branch(value, non_null_branches))
        return self._adopt(self._choices[key][1])

    def _adopt(self, attempt: _Attempt) -> Any:
        """Take over what another walk found at the current place, and return its value."""
        walk = attempt.walk
        if self._open_references > _FREE_DEPTH:
            note_count = len(walk.faults) + len(walk.unknown) + len(walk.quoted_options) + len(walk.guesses)
            current_budget().spend(note_count * _SECONDS_PER_NOTE, "they have too many deeply nested mistakes")

        self.is_proven = self.is_proven and walk.is_proven
        self.repair_count += walk.repair_count
        self.undeclared_count += walk.undeclared_count
        self.unset |= walk.unset
        # Two parts of a schema may have made the same note, and the repeats would double at each level.
        self.faults += dict.fromkeys(walk.faults)
        for path in dict.fromkeys(walk.unknown):
            self.unknown.append((*self._path, *path))
        for path in dict.fromkeys(walk.quoted_options):
            self.quoted_options.append((*self._path, *path))
        self._adopt_guesses(walk)
        return attempt.converted

    def _choose_branch(self, value: Any, branches: list[Any]) -> _Attempt:
        """Return the attempt at the branch that fits best. If none fits, it holds `value` unchanged."""
        attempts: list[_Attempt] = []
        for branch in branches:
            if _has_other_tag(value, branch, self._root):
                continue
            walk = self._fork()
            attempt = _Attempt(branch, walk.read(value, branch), walk)
            if walk._is_exact_fit():
                walk._doubt(attempts)
                return attempt
            attempts.append(attempt)

        attempts.sort(key=self._rank)
        for attempt in attempts:
            walk = attempt.walk
            if walk.faults or not (walk.is_proven or self._rules.fits(attempt.converted, attempt.branch)):
                continue
            # Pydantic would still prefer a branch that ignores fewer keys, so that branch's faults count.
            preferred = [other for other in attempts if other.walk.undeclared_count < walk.undeclared_count]
            walk.faults = _faults_of(preferred)
            walk.guesses += _guesses_of(preferred)
            walk._doubt([other for other in attempts if other is not attempt])
            return attempt

        failure = self._fork()
        failure.faults = list(dict.fromkeys(_faults_of(attempts)))
        failure.guesses = _guesses_of(attempts)
        if attempts:
            # Pydantic is more lenient than the schema, and may yet take the closest branch.
            failure.unknown = attempts[0].walk.unknown
            failure.unset = attempts[0].walk.unset
        return _Attempt(branch=None, converted=value, walk=failure)

    def _doubt(self, rejected: list[_Attempt]) -> None:
        """Note the times that other branches would guess at, since Pydantic chooses a branch by its own rules."""
        guesses = list(self.guesses)
        for guess in _guesses_of(rejected):
            if guess.as_time is not None:
                guesses.append(guess._replace(is_certain=False))
        self.guesses = list(dict.fromkeys(guesses))

    def _is_exact_fit(self) -> bool:
        return self.is_proven and not (self.undeclared_count or self.repair_count or self.faults)

    def _rank(self, attempt: _Attempt) -> tuple[int, ...]:
        """Return a sort key that puts first the attempt that ignores the fewest keys, then needs the fewest repairs."""
        walk = attempt.walk
        if self._rules.is_for_pydantic:
            return (walk.undeclared_count, walk.repair_count)
        # Undeclared keys are kept, so nothing is lost by taking the value as it is.
        needs_repair = walk.repair_count > 0
        return (needs_repair, walk.undeclared_count, walk.repair_count)

    def _fork(self) -> "Coercion":
        """Return a new walk with the same settings, for trying one branch."""
        walk = Coercion(self._rules)
        walk._choices = self._choices
        walk._open_references = self._open_references
        return walk


def copied(value: Any) -> Any:
    """Return `value` in new lists and dicts."""
    if type(value) is dict:
        return {key: copied(item) for key, item in value.items()}
    if type(value) is list:
        return [copied(item) for item in value]
    return value


def _faults_of(attempts: list[_Attempt]) -> list[str]:
    faults = []
    for attempt in attempts:
        faults += attempt.walk.faults
    return faults


def _guesses_of(attempts: list[_Attempt]) -> list[Guess]:
    guesses = []
    for attempt in attempts:
        guesses += attempt.walk.guesses
    return list(dict.fromkeys(guesses))


def _only_adds_matching_const(schema: JSON, value: object) -> bool:
    """Return whether the one keyword that the walk does not check is a text `const`, and `value` equals it."""
    if type(value) is not str or value != schema.get("const"):
        return False
    return schema.keys() - _CHECKED_KEYWORDS == {"const"}


def _schema_of_undeclared(key: str, schema: JSON) -> Any:
    """Return the schema for a key that is not among the `properties` of an object's `schema`."""
    matching = []
    for pattern, subschema in schema.get("patternProperties", {}).items():
        if matcher(pattern)(str(key)):
            matching.append(subschema)
    if matching:
        return {"allOf": matching}
    return schema.get("additionalProperties", True)


def _has_other_tag(value: object, branch: object, root: JSON) -> bool:
    """Return whether a text constant rules `branch` out, so that a tagged union is not walked once for each member."""
    if type(value) is not dict or not isinstance(branch, dict):
        return False
    if "$ref" in branch:
        return _has_other_tag(value, target(root, branch["$ref"]), root)

    for key, subschema in branch.get("properties", {}).items():
        if not isinstance(subschema, dict):
            continue
        tag = subschema.get("const")
        given = value.get(key)
        if type(tag) is str and type(given) is str and given != tag:
            return True
    return False


def _spells(text: str, option: float | bool) -> bool:
    # Among other options, "1" or "no" may mean something else than a boolean.
    if isinstance(option, bool):
        return text.lower() == str(option).lower()
    for converter in _CONVERTERS["number"]:
        with suppress(ValueError):
            return bool(converter(text) == option)
    return False


def _has_type(value: object, json_types: list[str]) -> bool:
    actual = _JSON_TYPES.get(type(value))
    return actual in json_types or (actual == "integer" and "number" in json_types)


def _is_non_finite_text(value: object) -> bool:
    if not isinstance(value, str):
        return False
    try:
        return not math.isfinite(float(value))
    except ValueError:
        return False
