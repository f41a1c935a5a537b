"""Whether a Pydantic schema has code that could move a value to another place, as a sort or a swap does."""

from typing import Any

from .core_schemas import nodes_in

_CONTAINERS = {"list", "tuple", "set", "frozenset", "dict", "typed-dict", "model-fields", "dataclass-args"}
_UNORDERED = {"set", "frozenset"}
_OBJECTS = {"model", "dataclass", "definition-ref"}
_VALIDATORS = {"function-before", "function-after", "function-wrap"}


def keeps_places(core_schema: Any) -> bool:
    """Return whether each validator in `core_schema` sees only a single value."""
    for node in nodes_in(core_schema):
        if node.get("post_init") or node.get("custom_init") or node["type"] in _UNORDERED:
            return False
        if node["type"] in _VALIDATORS and _has_parts(node):
            return False
        # This kind replaces the schema that it annotates, which is then kept only for output.
        if node["type"] == "function-plain" and _has_parts([node, node.get("serialization")]):
            return False
    return True


def _has_parts(schema: Any) -> bool:
    return any(node["type"] in _CONTAINERS | _OBJECTS for node in nodes_in(schema))
