"""Walking a Pydantic core schema."""

from collections.abc import Iterator
from typing import Any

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
