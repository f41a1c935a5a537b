"""Merges schemas, for providers that do not accept `allOf` or a union in some place."""

from typing import Any

from .._internal.json import JSON, omit
from ..tools.schema import types_of


def intersection(first: JSON, second: JSON) -> JSON:
    """Return roughly what two schemas demand together. Where they differ on a keyword, the second wins."""
    merged = first | second
    if "properties" in first and "properties" in second:
        merged["properties"] = _intersect_properties(first["properties"], second["properties"])
    if "required" in first and "required" in second:
        required = first["required"] + second["required"]
        merged["required"] = list(dict.fromkeys(required))
    return merged


def union(options: list[JSON]) -> JSON:
    """Return one object schema that admits what any of `options` does."""
    objects = [option for option in options if _may_be_object(option)]
    if not objects:
        return options[0]

    shapes_by_name: dict[str, list[Any]] = {}
    for option in objects:
        for name, shape in option.get("properties", {}).items():
            shapes = shapes_by_name.setdefault(name, [])
            if shape not in shapes:
                shapes.append(shape)
    properties = {name: _any_of(shapes) for name, shapes in shapes_by_name.items()}

    required = []
    for name in objects[0].get("required", ()):
        if all(name in option.get("required", ()) for option in objects):
            required.append(name)
    return {"properties": properties, "required": required}


def nullable(schema: JSON) -> JSON:
    """Return a schema that admits null as well as what `schema` does."""
    options = schema.get("anyOf") or [omit(schema, "description")]
    if any(_admits_null(option) for option in options):
        return schema
    result: JSON = {"anyOf": [*options, {"type": "null"}]}
    if "description" in schema:
        result["description"] = schema["description"]
    return result


def _intersect_properties(first: JSON, second: JSON) -> JSON:
    properties = first | second
    for name, schema in second.items():
        if isinstance(first.get(name), dict) and isinstance(schema, dict):
            properties[name] = intersection(first[name], schema)
    return properties


def _may_be_object(schema: JSON) -> bool:
    types = types_of(schema)
    return not types or "object" in types


def _any_of(shapes: list[Any]) -> Any:
    if len(shapes) == 1:
        return shapes[0]
    return {"anyOf": shapes}


def _admits_null(schema: JSON) -> bool:
    if "null" not in types_of(schema):
        return False
    return "enum" not in schema or None in schema["enum"]
