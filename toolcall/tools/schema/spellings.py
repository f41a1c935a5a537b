"""Reading the ways in which SDKs and servers write a schema that JSON Schema itself does not allow."""

from typing import Any

from pydantic.alias_generators import to_snake

from ..._internal.json import JSON
from .jsonschemas import CONSTRAINTS, TYPE_NAMES, map_children

# Null is no value for these, so it is how a serializer wrote a field that was not set.
_NEVER_NULL = (CONSTRAINTS - {"const"}) | {"type", "description", "examples", "$ref"}

# Protocol Buffers writes a 64-bit integer as text.
_COUNTS = ("minItems", "maxItems", "minLength", "maxLength", "minProperties", "maxProperties")
_CAMEL_CASE_FIELDS = (*_COUNTS, "anyOf", "additionalProperties", "propertyOrdering")
_GEMINI_FIELDS = {"ref": "$ref", "defs": "$defs"} | {to_snake(field): field for field in _CAMEL_CASE_FIELDS}
_NUMBER_READERS = {"integer": int, "number": float}


def respell(node: JSON) -> JSON:
    """Return a copy of one node of a schema in the standard spelling."""
    node = {keyword: value for keyword, value in node.items() if value is not None or keyword not in _NEVER_NULL}

    if isinstance(node.get("type"), list):
        node["type"] = [_type_name(name) for name in node["type"]]
    elif "type" in node:
        node["type"] = _type_name(node["type"])

    # PHP and Lua write an empty map as a list.
    if node.get("properties") == []:
        node["properties"] = {}
    _collect_required(node)
    return node


def _type_name(name: object) -> object:
    if isinstance(name, str) and name.lower() in TYPE_NAMES:
        return name.lower()
    return name


def _collect_required(node: JSON) -> None:
    """List each required name once, including those that say `"required": true` themselves, as in draft 3."""
    required = node.get("required", [])
    if not isinstance(required, list) or not all(isinstance(name, str) for name in required):
        return

    names = list(required)
    if isinstance(node.get("properties"), dict):
        node["properties"] = properties = dict(node["properties"])
        for name, field in properties.items():
            if isinstance(field, dict) and isinstance(field.get("required"), bool):
                properties[name] = field = dict(field)
                if field.pop("required"):
                    names.append(name)
    if names:
        node["required"] = list(dict.fromkeys(names))


def is_gemini_schema(root: JSON) -> bool:
    """Return whether `root` is Google's `Schema`, which writes its types in upper case."""
    name = root.get("type")
    return isinstance(name, str) and name.isupper()


def from_gemini_schema(node: Any) -> Any:
    """Return Google's `Schema`, as its REST API or its SDK writes it, with the keywords of JSON Schema."""
    if not isinstance(node, dict):
        return node
    node = {_GEMINI_FIELDS.get(field, field): value for field, value in node.items() if value is not None}

    node.pop("propertyOrdering", None)
    if node.get("type") == "TYPE_UNSPECIFIED":
        del node["type"]
    if node.get("format") == "enum":
        del node["format"]
    if isinstance(node.get("$ref"), str):
        node["$ref"] = node["$ref"].replace("#/defs/", "#/$defs/", 1)

    for keyword in _COUNTS:
        if isinstance(node.get(keyword), str):
            node[keyword] = int(node[keyword])
    # Its options are always text, whatever the type.
    read_number = _NUMBER_READERS.get(str(node.get("type")).lower())
    if read_number and "enum" in node:
        node["enum"] = [read_number(option) if isinstance(option, str) else option for option in node["enum"]]
    return map_children(node, from_gemini_schema)
