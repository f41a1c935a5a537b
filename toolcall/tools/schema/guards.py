"""Choosing a Pydantic validator that accepts what a type's own does, at a bounded cost."""

import re
import sys
from functools import partial
from typing import Any

from pydantic_core import PydanticKnownError, SchemaValidator, core_schema

from ..._internal.cached import cached_property
from ..._internal.json import omit
from .budget import current_budget
from .core_schemas import COLLECTIONS, Node, failing_fast, map_nodes, nodes_in
from .patterns import Matcher, python_matcher
from .unions import definitions_in, has_recursive_union, repeated_readings, with_tags

# A value up to this size has all its faults found. In a larger one, a list or dict stops at its first.
_SMALL_VALUE = 1000
# Each fault has a copy of the keys that lead to it, so a long key counts as several values.
_KEY_LENGTH_PER_VALUE = 16
# This allows for a reading that fails, whose error takes more time and memory than the reading.
_SECONDS_PER_READING = 5e-6
_TOO_AMBIGUOUS = "they are nested too deeply for a union, with no tag that says which member is meant"


class Guard:
    """Stands between a type and the values that would take it more than linear time or memory.

    Attributes:
        core_schema: The type's, with tags for its recursive unions and with its backtracking patterns under the budget.
    """

    def __init__(self, source: Any, own_validator: Any) -> None:
        nodes = list(nodes_in(source))
        self._has_collections = any(node["type"] in COLLECTIONS for node in nodes)
        self._has_recursive_union = has_recursive_union(source)

        self.core_schema = source
        if self._has_recursive_union:
            self.core_schema = map_nodes(self.core_schema, partial(_tag_union, definitions_in(source)))
        if any(map(_may_backtrack, nodes)):
            self.core_schema = map_nodes(self.core_schema, _budget_pattern)
        self._definitions = definitions_in(self.core_schema)

        self._thorough = own_validator
        if self.core_schema is not source:
            # Otherwise Pydantic would use each model's own validator.
            self._thorough = SchemaValidator(self.core_schema, _use_prebuilt=False)

    def admit(self, value: object) -> None:
        """Charge the budget for one validation of `value`. Raises `OverBudgetError`."""
        if self._has_recursive_union:
            readings = repeated_readings(self.core_schema, self._definitions, value)
            # The count can be too large for a float.
            seconds = min(readings, sys.maxsize) * _SECONDS_PER_READING
            current_budget().spend(seconds, _TOO_AMBIGUOUS)

    def validator_for(self, value: object) -> Any:
        """Return the validator to use for `value`."""
        if self._has_collections and _is_large(value):
            return self._failing_fast
        return self._thorough

    @cached_property
    def _failing_fast(self) -> SchemaValidator:
        return failing_fast(self.core_schema)


def _is_large(value: object) -> bool:
    size = 0
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            size += len(item) + sum(len(key) for key in item if type(key) is str) // _KEY_LENGTH_PER_VALUE
            item = item.values()
        elif isinstance(item, list):
            size += len(item)
        else:
            continue
        if size > _SMALL_VALUE:
            return True
        pending += item
    return False


def _tag_union(definitions: dict[str, Node], node: Node, config: Node) -> Node:
    if node["type"] == "union":
        return with_tags(node, definitions)
    return node


def _may_backtrack(node: Node) -> bool:
    return _asks_for_python_re(node, node.get("config", {}))


def _asks_for_python_re(node: Node, config: Node) -> bool:
    engine = node.get("regex_engine", config.get("regex_engine"))
    return engine == "python-re" or isinstance(node.get("pattern"), re.Pattern)


def _budget_pattern(node: Node, config: Node) -> Node:
    """Take a pattern away from Python's `re`, which cannot be stopped."""
    if node["type"] != "str" or "pattern" not in node or not _asks_for_python_re(node, config):
        return node
    pattern = re.compile(node["pattern"])
    text = omit(node, "pattern", "ref")
    # Pydantic matches a text before it changes its case.
    as_matched = {**text, "to_lower": False, "to_upper": False}
    check = core_schema.no_info_plain_validator_function(partial(_check_text, python_matcher(pattern), pattern.pattern))
    return dict(core_schema.chain_schema([as_matched, check, text], ref=node.get("ref")))


def _check_text(matches: Matcher, pattern: str, text: str) -> str:
    if not matches(text):
        raise PydanticKnownError("string_pattern_mismatch", {"pattern": pattern})
    return text
