"""Walking and rewriting a Pydantic core schema."""

from collections.abc import Callable, Iterator
from typing import Any

from pydantic_core import SchemaValidator

Node = dict[str, Any]

# The nodes that can stop at their first faulty item.
COLLECTIONS = {"list", "tuple", "set", "frozenset", "dict", "deque", "frozendict", "ordered-dict", "counter"}

# These keys of a node hold users' values, or describe output.
NOT_SCHEMAS = {"default", "metadata", "serialization", "expected", "members"}


def is_node(part: dict[str, Any]) -> bool:
    """Return whether `part` is a schema, and not a mapping of names to schemas."""
    return isinstance(part.get("type"), str)


def nodes_in(part: Any) -> Iterator[dict[str, Any]]:
    """Yield every schema in `part`, the outermost first."""
    if isinstance(part, list | tuple):
        for item in part:
            yield from nodes_in(item)
    elif isinstance(part, dict):
        if is_node(part):
            yield part
        for key, item in part.items():
            if not is_node(part) or key not in NOT_SCHEMAS:
                yield from nodes_in(item)


def map_nodes(part: Any, change: Callable[[Node, Node], Node], config: Node | None = None) -> Any:
    """Return a copy of `part` with `change(node, its_config)` in place of each schema, the innermost first."""
    if type(part) in (list, tuple):
        return type(part)(map_nodes(item, change, config) for item in part)
    if not isinstance(part, dict):
        return part
    if not is_node(part):
        return {key: map_nodes(item, change, config) for key, item in part.items()}

    config = part.get("config", config)
    node = dict(part)
    for key in part.keys() - NOT_SCHEMAS:
        node[key] = map_nodes(part[key], change, config)
    return change(node, config or {})


def failing_fast(core_schema: Any) -> SchemaValidator:
    """Return a validator whose collections stop at their first faulty item, and so make few errors."""
    # Otherwise Pydantic would use each model's own validator.
    return SchemaValidator(map_nodes(core_schema, _stop_at_first_fault), _use_prebuilt=False)


def _stop_at_first_fault(node: Node, config: Node) -> Node:
    if node["type"] in COLLECTIONS:
        return {**node, "fail_fast": True}
    return node


def aliases_of(field: Any) -> list[str]:
    """Return the other keys under which a field is read."""
    match field.get("validation_alias"):
        case str(alias):
            return [alias]
        case list(choices):
            return [path[0] for path in choices if isinstance(path, list) and len(path) == 1]
    return []
