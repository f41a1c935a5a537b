"""Rewriting any JSON Schema in one form: draft 2020-12, with every reference pointing into `$defs`."""

import json
import re
from collections import deque
from functools import partial
from typing import Any
from urllib.parse import unquote

from ..._internal.json import JSON, MAX_DEPTH, omit
from .jsonschemas import DEFS, MAX_EXPANDED_NODES, map_children, target, types_of
from .spellings import from_gemini_schema, is_gemini_schema, respell

# These tell a model nothing. The definitions that are in use are collected again.
_DROPPED_KEYWORDS = ("$schema", "$id", "$comment", "$anchor", "$defs", "definitions", "title")
# These would refuse a null even if `type` allowed it.
_MAY_REFUSE_NULL = {"$ref", "allOf", "anyOf", "oneOf", "enum", "const"}


def tidy(schema: JSON) -> JSON:
    """Return a tidied copy of `schema`. Raises `ValueError` if it cannot be used."""
    try:
        source = json.loads(json.dumps(schema, allow_nan=False))
        if is_gemini_schema(source):
            source = from_gemini_schema(source)
        tidied = _Tidier(source).tidy()
        if _expanded_size(tidied) > MAX_EXPANDED_NODES:
            raise ValueError(f"its references expand to more than {MAX_EXPANDED_NODES:,} nodes")
    except RecursionError:
        raise ValueError(f"it is nested more than {MAX_DEPTH} levels deep") from None
    except TypeError as error:
        raise ValueError(f"it is not JSON Schema: {error}") from None
    return tidied


class _Tidier:
    """Tidies one schema, and collects what its references point to."""

    def __init__(self, source: JSON) -> None:
        self._source = source
        # Each reference as it was written, and as it is in the result.
        self._new_refs = {"#": "#"}
        self._definitions: JSON = {}
        # The definitions that have a name, and are still to be tidied.
        self._pending: deque[tuple[str, Any]] = deque()

    def tidy(self) -> JSON:
        root: JSON = self._tidy_node(self._source, depth=0)
        while self._pending:
            name, definition = self._pending.popleft()
            self._definitions[name] = self._tidy_node(definition, depth=0)
        if self._definitions:
            root["$defs"] = self._definitions

        loop_free: set[str] = set()
        for ref in self._new_refs.values():
            _refuse_loops(root, {"$ref": ref}, (), loop_free)
        return root

    def _tidy_node(self, node: Any, depth: int) -> Any:
        if not isinstance(node, dict):
            return node
        if depth > MAX_DEPTH:
            raise RecursionError

        node = _upgrade(respell(omit(node, *_DROPPED_KEYWORDS)))
        for keyword in ("anyOf", "oneOf"):
            if isinstance(node.get(keyword), list):
                node[keyword] = [_with_title_in_description(option) for option in node[keyword]]
        node = map_children(node, partial(self._tidy_node, depth=depth + 1))

        if "$dynamicRef" in node:
            raise ValueError("$dynamicRef is not supported; use $ref")
        if "$ref" in node:
            node["$ref"] = self._rewrite_ref(node["$ref"])
        return node

    def _rewrite_ref(self, ref: object) -> str:
        if not isinstance(ref, str) or not (ref == "#" or ref.startswith("#/")):
            raise ValueError(f"the reference {ref!r} is not a path within it, and is never fetched; move that to $defs")
        if ref not in self._new_refs:
            self._new_refs[ref] = DEFS + self._add_definition(ref)
        return self._new_refs[ref]

    def _add_definition(self, ref: str) -> str:
        """Queue what `ref` points to, and return its name in `$defs`."""
        steps = [_unescape_step(step) for step in ref.removeprefix("#/").split("/")]
        try:
            definition = _follow(self._source, steps)
        except (LookupError, ValueError, TypeError):
            raise ValueError(f"the reference {ref!r} points to nothing") from None

        name = re.sub(r"[^A-Za-z0-9_-]", "_", steps[-1])
        while name in self._definitions:
            name += "_"
        # This reserves the name.
        self._definitions[name] = None
        self._pending.append((name, definition))
        return name


def _unescape_step(step: str) -> str:
    """Decode one step of a JSON Pointer that is written in a URL."""
    return unquote(step).replace("~1", "/").replace("~0", "~")


def _follow(node: Any, steps: list[str]) -> Any:
    for step in steps:
        key = int(step) if isinstance(node, list) else step
        node = node[key]
    return node


def _refuse_loops(root: JSON, node: object, path: tuple[str, ...], loop_free: set[str]) -> None:
    """Refuse a reference that reaches itself without entering a property or an item: validating would never end."""
    if not isinstance(node, dict):
        return

    ref = node.get("$ref")
    if ref and ref not in loop_free:
        if ref in path:
            raise ValueError(f"the reference {ref!r} is defined as itself")
        _refuse_loops(root, target(root, ref), (*path, ref), loop_free)
        loop_free.add(ref)

    branches = [*node.get("allOf", ()), *node.get("anyOf", ()), *node.get("oneOf", ())]
    branches += [node.get(keyword) for keyword in ("not", "if", "then", "else")]
    for branch in branches:
        _refuse_loops(root, branch, path, loop_free)


def _expanded_size(root: JSON) -> int:
    """Return how many nodes `root` would have with its references written out. A recursive one counts as one."""
    sizes_by_ref = {"#": 1}

    def size_of(node: object) -> int:
        if not isinstance(node, dict):
            return 1

        children: list[object] = []
        map_children(omit(node, "$defs"), children.append)
        size = 1 + sum(size_of(child) for child in children)

        ref = node.get("$ref")
        if not ref:
            return size
        if ref not in sizes_by_ref:
            # This is what the reference counts as inside its own definition.
            sizes_by_ref[ref] = 1
            sizes_by_ref[ref] = size_of(target(root, ref))
        return size + sizes_by_ref[ref]

    return size_of(root)


def _with_title_in_description(option: object) -> object:
    """Keep an option's title, which may be all that explains it, as in `{"const": "03", "title": "Refund"}`."""
    if not isinstance(option, dict) or not option.get("title"):
        return option
    texts = [text for text in (option["title"], option.get("description")) if text]
    distinct_texts = dict.fromkeys(texts)
    return {**option, "description": ": ".join(distinct_texts)}


def _upgrade(node: JSON) -> JSON:
    """Rewrite what OpenAPI and the older drafts write differently. This changes `node`."""
    _upgrade_tuple_items(node)
    _upgrade_exclusive_bound(node, "minimum", "exclusiveMinimum")
    _upgrade_exclusive_bound(node, "maximum", "exclusiveMaximum")
    _upgrade_dependencies(node)
    return _upgrade_nullable(node)


def _upgrade_tuple_items(node: JSON) -> None:
    if isinstance(node.get("items"), list):
        node["prefixItems"] = node["items"]
        node["items"] = node.pop("additionalItems", {})


def _upgrade_exclusive_bound(node: JSON, inclusive: str, exclusive: str) -> None:
    if not isinstance(node.get(exclusive), bool):
        return
    is_exclusive = node.pop(exclusive)
    if is_exclusive and inclusive in node:
        node[exclusive] = node.pop(inclusive)


def _upgrade_dependencies(node: JSON) -> None:
    if not isinstance(node.get("dependencies"), dict):
        return
    for name, dependency in node.pop("dependencies").items():
        keyword = "dependentRequired" if isinstance(dependency, list) else "dependentSchemas"
        node.setdefault(keyword, {})[name] = dependency


def _upgrade_nullable(node: JSON) -> JSON:
    is_nullable = node.pop("nullable", False)
    if not is_nullable or "null" in types_of(node):
        return node

    if not _MAY_REFUSE_NULL.isdisjoint(node):
        union: JSON = {"anyOf": [node, {"type": "null"}]}
        for annotation in ("description", "default"):
            if annotation in node:
                union[annotation] = node.pop(annotation)
        return union

    if "type" in node:
        node["type"] = [*types_of(node), "null"]
    return node
