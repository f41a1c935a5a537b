"""What a tool's schema says of a value that was written with no quotes, so that `007` may be text or a number."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from ..._internal.json import JSON
from ...messages.arguments import parse_value
from ...tools.schema import target, types_of
from ...tools.schema.budget import Budget, OverBudgetError
from ...tools.schema.patterns import matcher
from .literals import literal_as_json

_TYPE_NAMES = {str: "string", int: "integer", float: "number", bool: "boolean", dict: "object", list: "array"}


class Shape:
    """The schemas that a value at one place in the arguments may follow.

    Attributes:
        types: The JSON types that they name. It is empty if they name none.
    """

    def __init__(
        self,
        schemas: Iterable[Any],
        root: JSON,
        own_keys: Mapping[str, str] | None = None,
        budget: Budget | None = None,
    ) -> None:
        self._budget = budget or Budget()
        self._root = root
        self._own_keys = own_keys or {}
        self._schemas = _with_branches(schemas, root)
        self.types = {name for schema in self._schemas for name in _types_in(schema)}

    def member(self, key: str) -> "Shape":
        """Return the shape of an object's value for `key`."""
        key = self._own_keys.get(key, key)
        members = []
        # Past the budget, validation refuses the call for the same pattern.
        with self._budget, suppress(OverBudgetError):
            members = [_member_schema(schema, key) for schema in self._schemas]
        return Shape(members, self._root, budget=self._budget)

    def item(self, position: int) -> "Shape":
        """Return the shape of a list's item."""
        return Shape([_item_schema(schema, position) for schema in self._schemas], self._root, budget=self._budget)

    def as_json(self, text: str, is_said_to_be_json: bool = False) -> str:
        """Return the JSON for a value written as `text`. What fits no type stays a string, for validation to refuse."""
        as_string = json.dumps(text, ensure_ascii=False)
        written = text.strip()
        try:
            spelling, value = _read(written)
        except ValueError:
            return as_string
        if self.types and "string" not in self.types:
            return spelling
        if is_said_to_be_json:
            is_text_without_quotes = value is not None and not self._allows(value)
            return as_string if is_text_without_quotes else spelling

        # It may be a string, so it is anything else only if nothing is lost: 3.10 is not 3.1.
        is_respelled = type(value) in (int, float) and json.dumps(value) != text
        if isinstance(value, str) or is_respelled or not self._allows(value) or self._has_option(text):
            return as_string
        return spelling

    def _allows(self, value: object) -> bool:
        name = _type_name(value)
        return not self.types or name in self.types or (name == "integer" and "number" in self.types)

    def _has_option(self, text: str) -> bool:
        return any(text in _options_in(schema) for schema in self._schemas)


def _read(text: str) -> tuple[str, Any]:
    """Return JSON or a Python literal as JSON, and its value. Raises `ValueError`."""
    with suppress(ValueError):
        return text, parse_value(text)
    spelling = literal_as_json(text) or ""
    return spelling, parse_value(spelling)


def _with_branches(schemas: Iterable[Any], root: JSON) -> list[JSON]:
    """Return the schemas, and all that they refer to or are made of, each once."""
    found: dict[int, JSON] = {}
    waiting = list(schemas)
    while waiting:
        schema = waiting.pop()
        if not isinstance(schema, dict) or id(schema) in found:
            continue
        found[id(schema)] = schema
        if "$ref" in schema:
            waiting.append(target(root, schema["$ref"]))
        for keyword in ("anyOf", "oneOf", "allOf"):
            waiting += schema.get(keyword, ())
    return list(found.values())


def _types_in(schema: JSON) -> list[str]:
    return types_of(schema) or [_type_name(option) for option in _options_in(schema)]


def _options_in(schema: JSON) -> list[Any]:
    if "const" in schema:
        return [schema["const"]]
    return list(schema.get("enum", ()))


def _type_name(value: object) -> str:
    return _TYPE_NAMES.get(type(value), "null")


def _member_schema(schema: JSON, key: str) -> Any:
    if key in schema.get("properties", ()):
        return schema["properties"][key]
    for pattern, member in schema.get("patternProperties", {}).items():
        if matcher(pattern)(key):
            return member
    return schema.get("additionalProperties")


def _item_schema(schema: JSON, position: int) -> Any:
    first_items = schema.get("prefixItems", ())
    if position < len(first_items):
        return first_items[position]
    return schema.get("items")
