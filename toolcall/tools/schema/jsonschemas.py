"""Walking a JSON Schema, and checking that one is valid."""

from collections.abc import Callable
from typing import Any

from ..._internal.json import JSON
from .patterns import matcher

DEFS = "#/$defs/"
MAX_EXPANDED_NODES = 200_000

# The keys and indexes that lead to a place in a value.
Path = tuple[str | int, ...]

# The keywords that hold subschemas. In the older drafts, `items` may hold a list.
_HOLD_ONE_SCHEMA = {
    "additionalItems",
    "additionalProperties",
    "contains",
    "else",
    "if",
    "items",
    "not",
    "propertyNames",
    "then",
    "unevaluatedItems",
    "unevaluatedProperties",
}
_HOLD_LIST_OF_SCHEMAS = {"anyOf", "oneOf", "allOf", "prefixItems", "items"}
_HOLD_SCHEMAS_BY_NAME = {"properties", "patternProperties", "dependentSchemas", "$defs"}

# The keywords, other than `type`, that can refuse a value.
CONSTRAINTS = {
    *("enum", "const"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "pattern", "format"),
    *("minItems", "maxItems", "minContains", "maxContains", "uniqueItems"),
    *("minProperties", "maxProperties", "required", "dependentRequired"),
    *_HOLD_ONE_SCHEMA,
    *_HOLD_LIST_OF_SCHEMAS,
    *_HOLD_SCHEMAS_BY_NAME,
}
_ANNOTATIONS = {"description", "default", "examples", "deprecated", "readOnly", "writeOnly"}
# A schema with one of these says what its value looks like.
_SHAPE_KEYWORDS = {"type", "properties", "$ref", "allOf", "anyOf", "oneOf", "enum", "const"}
TYPE_NAMES = ("string", "integer", "number", "boolean", "object", "array", "null")


def map_children(schema: JSON, change: Callable[[Any], Any]) -> JSON:
    """Return a copy of `schema` with `change` applied to each direct subschema."""
    mapped = {}
    for key, value in schema.items():
        if key in _HOLD_LIST_OF_SCHEMAS and isinstance(value, list):
            value = [change(item) for item in value]
        elif key in _HOLD_SCHEMAS_BY_NAME and isinstance(value, dict):
            # These names are never taken for keywords.
            value = {name: change(item) for name, item in value.items()}
        elif key in _HOLD_ONE_SCHEMA:
            value = change(value)
        mapped[key] = value
    return mapped


def target(root: JSON, ref: str) -> Any:
    """Return what a reference in a tidied schema points to."""
    if ref == "#":
        return root
    return root["$defs"][ref.removeprefix(DEFS)]


def types_of(schema: JSON) -> list[str]:
    """Return the types that `schema` names."""
    named: str | list[str] = schema.get("type", [])
    if isinstance(named, str):
        return [named]
    return named


def check_written(schema: JSON) -> None:
    """Raise `ValueError` unless a tidied schema that someone wrote is valid, and can be enforced."""
    # Most schemas are plain, and importing `jsonschema` adds a tenth to a program's start.
    if is_plainly_valid(schema):
        return
    from jsonschema import Draft202012Validator, SchemaError

    try:
        Draft202012Validator.check_schema(schema, format_checker=None)  # type: ignore[arg-type]
    except SchemaError as error:
        raise ValueError(f"it is not valid JSON Schema at {error.json_path}: {error.message:.200}") from None
    _refuse_bare_properties(schema)
    _compile_patterns(schema)


def is_plainly_valid(node: object) -> bool:
    """Return whether `node` is valid and has only the commonest keywords. `False` proves nothing."""
    if not isinstance(node, dict):
        return isinstance(node, bool)
    return all(_is_plain_keyword(keyword, value) for keyword, value in node.items())


def _is_plain_keyword(keyword: str, value: object) -> bool:
    match keyword:
        case "type":
            return value in TYPE_NAMES
        case "description" | "format":
            return isinstance(value, str)
        case "enum":
            return isinstance(value, list)
        case "default" | "const":
            return True
        case "required":
            return _is_list_of_distinct_names(value)
        case "properties":
            return isinstance(value, dict) and all(map(is_plainly_valid, value.values()))
        case "items" | "additionalProperties":
            return is_plainly_valid(value)
    return False


def _is_list_of_distinct_names(value: object) -> bool:
    if not isinstance(value, list):
        return False
    return all(isinstance(name, str) for name in value) and len(set(value)) == len(value)


def _refuse_bare_properties(schema: JSON) -> None:
    """Refuse a schema such as `{"city": {"type": "string"}}`, which is valid but would accept anything."""
    if not _SHAPE_KEYWORDS.isdisjoint(schema):
        return
    unknown_keys = schema.keys() - CONSTRAINTS - _ANNOTATIONS
    stray_keys = [key for key in unknown_keys if not key.startswith("x-")]
    if stray_keys:
        raise ValueError(
            f'{min(stray_keys)!r} is not a JSON Schema keyword; write {{"type": "object", "properties": {{...}}}}'
        )


def _compile_patterns(node: object) -> None:
    """Raise `ValueError` now for a pattern that could not be run later."""
    if not isinstance(node, dict):
        return
    matcher(node.get("pattern", ""))
    for pattern in node.get("patternProperties", ()):
        matcher(pattern)
    map_children(node, _compile_patterns)
