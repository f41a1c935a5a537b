"""What providers refuse in a JSON Schema."""

import functools
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import jsonschema

from toolcall._internal.json import JSON

BOUNDS = "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf"
FORMATS = "date-time time date duration email hostname ipv4 ipv6 uuid"
LOOK_AROUND = r"\(\?<?[=!]"
BACK_REFERENCE = r"\\[1-9]"

_MAPS = ("properties", "patternProperties", "$defs", "definitions")
_SUBSCHEMAS = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf", "not", "contains")


@dataclass(frozen=True, slots=True)
class Strict:
    """One provider's strict mode. Keywords and formats are space-separated; no formats means any."""

    keywords: str
    patterns: str
    formats: str = ""
    closed_objects: bool = True
    max_min_items: float = float("inf")

    def violations(self, where: str, schema: JSON) -> Iterator[str]:
        """What this strict mode refuses in `schema`."""
        for path, node in walk(schema, where):
            yield from (f"{path}: strict mode does not take {k!r}" for k in self.keywords.split() if k in node)
            if self.formats and "format" in node and node["format"] not in self.formats.split():
                yield f"{path}: strict mode does not take the format {node['format']!r}"
            if re.search(self.patterns, node.get("pattern", "").replace("\\\\", "")):
                yield f"{path}: strict mode does not take the pattern {node['pattern']!r}"
            if self.closed_objects and has_type(node, "object") and node.get("additionalProperties") is not False:
                yield f"{path}: strict mode needs additionalProperties to be false"
            if node.get("minItems", 0) > self.max_min_items:
                yield f"{path}: strict mode takes minItems up to {self.max_min_items}"


def walk(schema: Any, path: str = "") -> Iterator[tuple[str, JSON]]:
    """Every schema inside `schema`, with its path. A property's name is never taken for a keyword."""
    if isinstance(schema, list):
        for index, item in enumerate(schema):
            yield from walk(item, f"{path}/{index}")
    elif isinstance(schema, dict):
        yield path, schema
        for key, value in schema.items():
            if key in _MAPS:
                for name, child in (value or {}).items():
                    yield from walk(child, f"{path}/{key}/{name}")
            elif key in _SUBSCHEMAS:
                yield from walk(value, f"{path}/{key}")


def has_type(node: JSON, name: str) -> bool:
    """Whether `node` declares the type `name`, alone or in a list."""
    declared = node.get("type")
    return name in declared if isinstance(declared, list) else str(declared).lower() == name


def optional(node: JSON) -> list[str]:
    """The properties that are not required."""
    return [name for name in node.get("properties") or () if name not in (node.get("required") or ())]


def object_root(where: str, schema: JSON, refused: str = "") -> Iterator[str]:
    """The root is an object, without the space-separated `refused` keywords."""
    if str(schema.get("type")).lower() != "object":
        yield f"{where}: the schema's root must have the type object"
    yield from (f"{where}: the schema's root may not have {key!r}" for key in refused.split() if key in schema)


def arrays_have_items(where: str, schema: JSON) -> Iterator[str]:
    """Every array says what it holds."""
    for path, node in walk(schema, where):
        if has_type(node, "array") and "items" not in node:
            yield f"{path}: an array needs items"


def valid(where: str, schema: JSON, draft: Any = jsonschema.Draft202012Validator) -> Iterator[str]:
    """The schema fits its draft's metaschema."""
    if problem := _metaschema_problem(json.dumps(schema), draft):
        yield f"{where}: the schema is invalid: {problem}"


def recursive(schema: JSON) -> bool:
    """Whether a `$ref` leads back to itself."""
    references = {path: node["$ref"] for path, node in walk(schema, "#") if "$ref" in node}
    leads_to = {
        target: {ref for path, ref in references.items() if f"{path}/".startswith(f"{target}/")}
        for target in references.values()
    }
    while ends := [target for target, refs in leads_to.items() if refs.isdisjoint(leads_to)]:
        for target in ends:
            del leads_to[target]
    return bool(leads_to)


@functools.lru_cache(maxsize=1024)  # The same tools come with every request, and a check takes milliseconds.
def _metaschema_problem(text: str, draft: Any) -> str:
    try:
        draft.check_schema(json.loads(text), format_checker=None)
    except jsonschema.SchemaError as error:
        return error.message
    return ""
