"""The keywords that apply several subschemas to one value, in linear time. This imports `jsonschema`, which is slow."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from jsonschema import Draft202012Validator, ValidationError

from ..._internal.json import JSON
from .budget import with_stack_room
from .jsonschemas import target
from .patterns import matcher
from .verdicts import current_verdicts

Errors = Iterator[ValidationError]

_MAX_LISTED = 20


def _fits(validator: Any, value: object, schema: object) -> bool:
    return current_verdicts.get().fits(validator, value, schema)


def _ref(validator: Any, ref: str, value: object, schema: JSON) -> Errors:
    verdicts = current_verdicts.get()
    definition = target(verdicts.root, ref)
    if verdicts.fits(validator, value, definition):
        return
    if verdicts.is_probing:
        yield ValidationError(f"it does not fit {ref}")
        return

    if isinstance(value, dict | list):
        key = (id(definition), id(value))
        if key in verdicts.explained:
            return
        verdicts.explained.add(key)
    errors = validator.descend(value, definition)
    while error := with_stack_room(partial(next, errors, None)):
        yield error


def _any_of(validator: Any, branches: list[Any], value: object, schema: JSON) -> Errors:
    for branch in branches:
        if _fits(validator, value, branch):
            return
    yield ValidationError(f"{value!r} is not valid under any of the given schemas")


def _one_of(validator: Any, branches: list[Any], value: object, schema: JSON) -> Errors:
    fitting = [branch for branch in branches if _fits(validator, value, branch)]
    if not fitting:
        yield ValidationError(f"{value!r} is not valid under any of the given schemas")
    elif len(fitting) > 1:
        yield ValidationError(f"{value!r} is valid under each of {', '.join(map(repr, fitting))}")


def _if(validator: Any, condition: object, value: object, schema: JSON) -> Errors:
    consequence = "then" if _fits(validator, value, condition) else "else"
    yield from validator.descend(value, schema.get(consequence, True))


def _by_verdicts(keyword: str, validator: Any, subschema: object, value: object, schema: JSON) -> list[Any]:
    """Run the library's check of a keyword that asks only whether values fit its subschema."""
    with current_verdicts.get().probing():
        return list(Draft202012Validator.VALIDATORS[keyword](validator, subschema, value, schema))


def _unevaluated_properties(validator: Any, subschema: object, value: object, schema: JSON) -> Errors:
    if isinstance(value, dict):
        yield from _check_unevaluated(validator, subschema, value, schema)


def _unevaluated_items(validator: Any, subschema: object, value: object, schema: JSON) -> Errors:
    if isinstance(value, list):
        yield from _check_unevaluated(validator, subschema, value, schema)


def _check_unevaluated(validator: Any, subschema: object, value: Any, schema: JSON) -> Errors:
    is_object = isinstance(value, dict)
    evaluated_by = _evaluated_keys if is_object else _evaluated_indexes
    evaluated: set[Any] = set()
    for part in _applied_parts(validator, value, schema):
        evaluated.update(evaluated_by(validator, value, part))

    places = value if is_object else range(len(value))
    unexpected = [place for place in places if place not in evaluated]
    if not unexpected:
        return
    if is_object:
        noun = "properties"
    else:
        noun = "items"
        unexpected = [value[index] for index in unexpected]
    listed = ", ".join(map(repr, unexpected[:_MAX_LISTED]))
    verb = "was" if len(unexpected) == 1 else "were"
    problem = "are not allowed" if subschema is False else "are not valid under the given schema"
    yield ValidationError(f"Unevaluated {noun} {problem} ({listed} {verb} unexpected)")


def _applied_parts(validator: Any, value: object, schema: JSON) -> Iterator[JSON]:
    """Yield `schema`, and once each the subschemas whose findings about `value` count as its own."""
    pending: list[Any] = [schema]
    seen = set()
    while pending:
        part = pending.pop()
        if not isinstance(part, dict) or id(part) in seen:
            continue
        seen.add(id(part))
        yield part

        if "$ref" in part:
            pending.append(target(current_verdicts.get().root, part["$ref"]))
        for keyword in ("allOf", "anyOf", "oneOf"):
            pending += [branch for branch in part.get(keyword, ()) if _fits(validator, value, branch)]
        if isinstance(value, dict):
            pending += [dependent for key, dependent in part.get("dependentSchemas", {}).items() if key in value]
        if "if" in part:
            if _fits(validator, value, part["if"]):
                pending += [part["if"], part.get("then")]
            else:
                pending.append(part.get("else"))


def _evaluated_keys(validator: Any, value: Any, part: JSON) -> Iterator[Any]:
    properties = part.get("properties", ())
    matchers = [matcher(pattern) for pattern in part.get("patternProperties", ())]
    for_others = [part[keyword] for keyword in ("additionalProperties", "unevaluatedProperties") if keyword in part]
    for key, item in value.items():
        is_named = key in properties or any(matches(key) for matches in matchers)
        if is_named or any(_fits(validator, item, subschema) for subschema in for_others):
            yield key


def _evaluated_indexes(validator: Any, value: Any, part: JSON) -> Iterator[Any]:
    prefix_length = len(part.get("prefixItems", ()))
    for_others = [part[keyword] for keyword in ("contains", "unevaluatedItems") if keyword in part]
    for index, item in enumerate(value):
        is_placed = "items" in part or index < prefix_length
        if is_placed or any(_fits(validator, item, subschema) for subschema in for_others):
            yield index


APPLICATORS = {
    "$ref": _ref,
    "anyOf": _any_of,
    "oneOf": _one_of,
    "if": _if,
    "not": partial(_by_verdicts, "not"),
    "contains": partial(_by_verdicts, "contains"),
    "unevaluatedProperties": _unevaluated_properties,
    "unevaluatedItems": _unevaluated_items,
}
