"""What providers refuse in a JSON Schema."""

import functools
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import jsonschema

from toolcall._internal.json import JSON

BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
LOOK_AROUND = r"\(\?<?[=!]"
BACK_REFERENCE = r"\\[1-9]"

_SCHEMAS_BY_NAME = ("properties", "patternProperties", "$defs", "definitions")
_SUBSCHEMAS = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf", "not", "contains")


@dataclass(frozen=True, slots=True)
class Strict:
    """One provider's strict mode.

    Attributes:
        refused_keywords: The keywords that no schema may have.
        refused_patterns: A regular expression for what a `pattern` may not hold.
        formats: The allowed values of `format`. If it is empty, any value is allowed.
        closed_objects: Whether every object needs `additionalProperties: false`.
        max_min_items: The highest allowed `minItems`.
    """

    refused_keywords: tuple[str, ...]
    refused_patterns: str
    formats: tuple[str, ...] = ()
    closed_objects: bool = True
    max_min_items: float = float("inf")

    def violations(self, where: str, schema: JSON) -> Iterator[str]:
        """Yield what this strict mode refuses in `schema`."""
        for path, node in walk(schema, where):
            for problem in self._problems(node):
                yield f"{path}: strict mode {problem}"

    def _problems(self, node: JSON) -> Iterator[str]:
        for keyword in self.refused_keywords:
            if keyword in node:
                yield f"does not take {keyword!r}"
        if self.formats and "format" in node and node["format"] not in self.formats:
            yield f"does not take the format {node['format']!r}"
        pattern = node.get("pattern", "")
        without_escaped_backslashes = pattern.replace("\\\\", "")
        if re.search(self.refused_patterns, without_escaped_backslashes):
            yield f"does not take the pattern {pattern!r}"
        is_open = has_type(node, "object") and node.get("additionalProperties") is not False
        if self.closed_objects and is_open:
            yield "needs additionalProperties to be false"
        if node.get("minItems", 0) > self.max_min_items:
            yield f"takes minItems up to {self.max_min_items}"


def walk(schema: object, path: str = "") -> Iterator[tuple[str, JSON]]:
    """Yield every schema inside `schema`, with its path. A property's name is never taken for a keyword."""
    if isinstance(schema, list):
        for index, item in enumerate(schema):
            yield from walk(item, f"{path}/{index}")
    elif isinstance(schema, dict):
        yield path, schema
        for key, value in schema.items():
            if key in _SCHEMAS_BY_NAME and value:
                for name, child in value.items():
                    yield from walk(child, f"{path}/{key}/{name}")
            elif key in _SUBSCHEMAS:
                yield from walk(value, f"{path}/{key}")


def has_type(node: JSON, name: str) -> bool:
    """Return whether `node` declares the type `name`, alone or in a list."""
    declared = node.get("type")
    if isinstance(declared, list):
        return name in declared
    return str(declared).lower() == name


def optional_properties(node: JSON) -> list[str]:
    """Return the properties that are not required."""
    properties = node.get("properties") or ()
    required = node.get("required") or ()
    return [name for name in properties if name not in required]


def count_properties(schema: JSON) -> int:
    """Return the number of properties at every depth."""
    return sum(len(node.get("properties", ())) for _, node in walk(schema))


def object_root(where: str, schema: JSON, refused: tuple[str, ...] = ()) -> Iterator[str]:
    """The root is an object, without the `refused` keywords."""
    if str(schema.get("type")).lower() != "object":
        yield f"{where}: the schema's root must have the type object"
    for keyword in refused:
        if keyword in schema:
            yield f"{where}: the schema's root may not have {keyword!r}"


def arrays_have_items(where: str, schema: JSON) -> Iterator[str]:
    """Every array says what it holds."""
    for path, node in walk(schema, where):
        if has_type(node, "array") and "items" not in node:
            yield f"{path}: an array needs items"


def valid(where: str, schema: JSON, draft: Any = jsonschema.Draft202012Validator) -> Iterator[str]:
    """The schema fits its draft's metaschema."""
    problem = _metaschema_problem(json.dumps(schema), draft)
    if problem:
        yield f"{where}: the schema is invalid: {problem}"


def is_recursive(schema: JSON) -> bool:
    """Return whether a `$ref` leads back to itself."""
    references = {path: node["$ref"] for path, node in walk(schema, "#") if "$ref" in node}
    leads_to = {target: _references_under(target, references) for target in references.values()}
    # Remove the targets that lead nowhere, until only cycles are left.
    while True:
        dead_ends = [target for target, onward in leads_to.items() if onward.isdisjoint(leads_to)]
        if not dead_ends:
            return bool(leads_to)
        for target in dead_ends:
            del leads_to[target]


def _references_under(target: str, references: dict[str, str]) -> set[str]:
    return {reference for path, reference in references.items() if f"{path}/".startswith(f"{target}/")}


@functools.lru_cache(maxsize=1024)  # The same tools come with every request, and a check takes milliseconds.
def _metaschema_problem(text: str, draft: Any) -> str:
    try:
        draft.check_schema(json.loads(text), format_checker=None)
    except jsonschema.SchemaError as error:
        return error.message
    return ""
