"""Validating a tool's arguments, or a structured answer, against a Python type or a JSON Schema."""

from .jsonschemas import DEFS, MAX_EXPANDED_NODES, Path, map_children, target, types_of
from .nulls import AbsentNulls
from .unknown import UnknownKeys
from .validation import Schema, Validated

__all__ = [
    "DEFS",
    "MAX_EXPANDED_NODES",
    "AbsentNulls",
    "Path",
    "Schema",
    "UnknownKeys",
    "Validated",
    "map_children",
    "target",
    "types_of",
]
