"""Recursive unions in a Python type.

Pydantic validates a value in full against each member of a union, so a recursive one costs the number of members to the
power of the depth, and cannot be interrupted. Members that have a `Literal` tag are told apart by it instead. For the
others, the work is counted before it starts.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from .budget import with_stack_room
from .core_schemas import Node, aliases_of, nodes_in

# The tag for a value that has none of the union's.
_UNTAGGED = "untagged"
# Up to this many readings of each part of a value count as linear work.
_FREE_READINGS = 4
_SEQUENCES = ("list", "set", "frozenset", "deque", "tuple")
_FIELD_LISTS = ("model-fields", "typed-dict", "dataclass-args")
_INNER_KEYS = ("schema", "lax_schema", "python_schema")


def definitions_in(core_schema: Any) -> dict[str, Node]:
    """Return the nodes that a `definition-ref` can name."""
    return {node["ref"]: node for node in nodes_in(core_schema) if "ref" in node}


def has_recursive_union(core_schema: Any) -> bool:
    """Return whether some union can be reached from one of its own members."""
    definitions = definitions_in(core_schema)
    unions = [node for node in nodes_in(core_schema) if node["type"] == "union"]
    return any(_reaches_itself(union, definitions) for union in unions)


def _reaches_itself(union: Node, definitions: dict[str, Node]) -> bool:
    pending = [union["choices"]]
    seen = set()
    while pending:
        for node in nodes_in(pending.pop()):
            if node is union:
                return True
            if node["type"] == "definition-ref" and node["schema_ref"] not in seen:
                seen.add(node["schema_ref"])
                pending.append(definitions[node["schema_ref"]])
    return False


@dataclass(frozen=True)
class _TagReader:
    """Returns which of `tags` a value has under `key`."""

    key: str
    tags: frozenset[str]
    # Pydantic names a union after its discriminator.
    __name__ = "tag"

    def __call__(self, value: object) -> str:
        tag = value.get(self.key) if isinstance(value, dict) else None
        if type(tag) is str and tag in self.tags:
            return tag
        return _UNTAGGED


def with_tags(union: Node, definitions: dict[str, Node]) -> Node:
    """Return a node that accepts what `union` does, but skips the members that a value's tag rules out."""
    members = [(choice, _tags_of(_unlabelled(choice), definitions)) for choice in union["choices"]]
    keys = [key for _, tags in members for key in tags]
    if not keys:
        return union
    key = max(keys, key=keys.count)
    all_tags = frozenset(tag for _, tags in members for tag in tags.get(key, ())) - {_UNTAGGED}

    whole = {name: setting for name, setting in union.items() if name != "ref"}
    choices = {_UNTAGGED: whole}
    for tag in sorted(all_tags):
        possible = [choice for choice, tags in members if key not in tags or tag in tags[key]]
        choices[tag] = {**whole, "choices": possible}

    tagged = {"type": "tagged-union", "choices": choices, "discriminator": _TagReader(key, all_tags)}
    if "ref" in union:
        tagged["ref"] = union["ref"]
    return tagged


def _unlabelled(choice: Any) -> Any:
    return choice[0] if isinstance(choice, tuple) else choice


def _tags_of(node: Node, definitions: dict[str, Node]) -> dict[str, list[str]]:
    """Return the texts that a member allows for each of its `Literal` fields, if no validator sees them first."""
    while node["type"] in ("definition-ref", "model", "dataclass", "function-after") and not node.get("custom_init"):
        node = definitions[node["schema_ref"]] if node["type"] == "definition-ref" else node["schema"]
    if node["type"] not in _FIELD_LISTS:
        return {}

    tags = {}
    for name, field in _fields_of(node):
        schema = field["schema"]
        if schema["type"] == "default" and schema.get("on_error", "raise") == "raise":
            schema = schema["schema"]
        is_literal = schema["type"] == "literal" and all(type(option) is str for option in schema["expected"])
        if is_literal and field.get("validation_alias", name) == name:
            tags[name] = schema["expected"]
    return tags


def _fields_of(node: Node) -> Iterator[tuple[str, Node]]:
    if isinstance(node["fields"], dict):
        yield from node["fields"].items()
    else:
        yield from ((field["name"], field) for field in node["fields"])


def repeated_readings(core_schema: Any, definitions: dict[str, Node], value: object) -> int:
    """Return at most how many values Pydantic would read in `value`, beyond what is linear in its size."""
    counter = _Counter(definitions)
    total = counter.count(core_schema, value)
    return max(0, total - _FREE_READINGS * counter.distinct)


class _Counter:
    """Counts what Pydantic would read, in linear time. `distinct` counts each reading of a value by a node once."""

    def __init__(self, definitions: dict[str, Node]) -> None:
        self.distinct = 0
        self._definitions = definitions
        self._totals: dict[tuple[int, int], int] = {}

    def count(self, node: Node, value: object) -> int:
        if not isinstance(value, dict | list | tuple):
            return 0
        key = (id(node), id(value))
        if key not in self._totals:
            self._totals[key] = with_stack_room(partial(self._count_afresh, node, value))
        return self._totals[key]

    def _count_afresh(self, node: Node, value: Any) -> int:
        if node["type"] == "tagged-union":
            return max(self.count(choice, value) for choice in _possible_choices(node, value))

        total = 0
        if node["type"] in (*_FIELD_LISTS, *_SEQUENCES, "dict", "union"):
            total = 1 + len(node.get("fields") or node.get("choices") or value)
            self.distinct += total
        for inner, part in self._readings(node, value):
            total += self.count(inner, part)
        return total

    def _readings(self, node: Node, value: Any) -> Iterator[tuple[Node, object]]:
        """Yield the nodes that `node` hands `value`, or a part of it, to."""
        kind = node["type"]
        if kind == "definition-ref":
            yield self._definitions[node["schema_ref"]], value
        elif kind in ("union", "chain"):
            for choice in node.get("choices") or node["steps"]:
                yield _unlabelled(choice), value
        elif kind in _FIELD_LISTS:
            if isinstance(value, dict):
                yield from _field_readings(node, value)
        elif "values_schema" in node:
            if isinstance(value, dict):
                yield from ((node["values_schema"], item) for item in value.values())
        elif "items_schema" in node:
            if not isinstance(value, dict):
                yield from _item_readings(node["items_schema"], value)
        else:
            yield from ((node[key], value) for key in _INNER_KEYS if key in node)


def _possible_choices(tagged: Node, value: object) -> list[Node]:
    discriminator = tagged["discriminator"]
    if isinstance(discriminator, _TagReader):
        return [tagged["choices"][discriminator(value)]]
    return list(tagged["choices"].values())


def _item_readings(items_schema: Any, items: Any) -> Iterator[tuple[Node, object]]:
    # A tuple has a schema for each position, and the last may repeat.
    schemas = items_schema if isinstance(items_schema, list) else [items_schema]
    if schemas:
        for index, item in enumerate(items):
            yield schemas[min(index, len(schemas) - 1)], item


def _field_readings(node: Node, value: dict[Any, Any]) -> Iterator[tuple[Node, object]]:
    named = set()
    for name, field in _fields_of(node):
        for key in {name, *aliases_of(field)} & value.keys():
            named.add(key)
            yield field["schema"], value[key]
    if "extras_schema" in node:
        for key in value.keys() - named:
            yield node["extras_schema"], value[key]
