"""Walking, checking and tidying JSON Schemas, whoever wrote them."""

import json
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

from ..._internal.json import JSON, MAX_DEPTH, omit
from .keywords import matcher

DEFS = "#/$defs/"
MAX_EXPANDED_NODES = 200_000

_HOLD_ONE = {"items", "additionalProperties", "unevaluatedProperties", "unevaluatedItems", "propertyNames"}
_HOLD_ONE |= {"contains", "not", "if", "then", "else", "additionalItems"}
_HOLD_LIST = {"anyOf", "oneOf", "allOf", "prefixItems", "items"}
_HOLD_MAP = {"properties", "patternProperties", "dependentSchemas", "$defs"}
_NOT_FOR_MODELS = ("$schema", "$id", "$comment", "$anchor", "$defs", "definitions", "title")
_SHAPES = {"type", "properties", "$ref", "allOf", "anyOf", "oneOf", "enum", "const"}
_NOTES = {"description", "default", "examples", "deprecated", "readOnly", "writeOnly", "$defs"}

# The keywords, other than `type`, that can refuse a value.
CONSTRAINTS = {"enum", "const", "pattern", "format", "multipleOf", "uniqueItems", "required", "dependentRequired"}
CONSTRAINTS |= {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", *_HOLD_ONE, *_HOLD_LIST, *_HOLD_MAP}
CONSTRAINTS |= {end + what for end in ("min", "max") for what in ("Length", "Items", "Properties", "Contains")}


def map_children(schema: JSON, change: Callable[[Any], Any]) -> JSON:
    """A copy of `schema` with `change` applied to each direct subschema. A property's name is never a keyword."""
    mapped = {}
    for key, value in schema.items():
        if key in _HOLD_LIST and isinstance(value, list):
            value = [change(item) for item in value]
        elif key in _HOLD_MAP and isinstance(value, dict):
            value = {name: change(item) for name, item in value.items()}
        elif key in _HOLD_ONE:
            value = change(value)
        mapped[key] = value
    return mapped


def target(root: JSON, ref: str) -> Any:
    """What a reference in a tidied schema points to."""
    return root if ref == "#" else root["$defs"][ref.removeprefix(DEFS)]


def types_of(schema: JSON) -> list[str]:
    """The types that `schema` names."""
    named = schema.get("type", [])
    return [named] if isinstance(named, str) else named


def tidy(schema: JSON) -> JSON:
    """A copy in draft 2020-12, whose references all point into `$defs`. Raises `ValueError` if it cannot be used."""
    try:
        source = json.loads(json.dumps(schema, allow_nan=False))
        tidied: JSON = _Tidier(source).whole()
        if expanded_size(tidied) > MAX_EXPANDED_NODES:
            raise ValueError(f"its references expand to more than {MAX_EXPANDED_NODES:,} nodes")
    except RecursionError:
        raise ValueError(f"it is nested more than {MAX_DEPTH} levels deep") from None
    except TypeError as error:
        raise ValueError(f"it is not JSON Schema: {error}") from None
    return tidied


def check_written(schema: JSON) -> None:
    """Raise `ValueError` unless a tidied schema that someone wrote is valid, and can be enforced."""
    if is_plainly_valid(schema):  # Most are, and importing jsonschema adds a tenth to a program's start.
        return
    from jsonschema import Draft202012Validator, SchemaError

    try:
        Draft202012Validator.check_schema(schema, format_checker=None)  # type: ignore[arg-type]
    except SchemaError as error:
        raise ValueError(f"it is not valid JSON Schema at {error.json_path}: {error.message:.200}") from None
    stray = [key for key in schema.keys() - CONSTRAINTS - _NOTES if not key.startswith("x-")]
    if stray and _SHAPES.isdisjoint(schema):  # Valid, but it would accept anything.
        raise ValueError(
            f'{min(stray)!r} is not a JSON Schema keyword; write {{"type": "object", "properties": {{...}}}}'
        )
    _compile_patterns(schema)


def _compile_patterns(node: Any) -> None:
    if isinstance(node, dict):
        for pattern in (node.get("pattern", ""), *node.get("patternProperties", ())):
            matcher(pattern)
        map_children(node, _compile_patterns)


def is_plainly_valid(node: Any) -> bool:
    """Whether `node` is valid and has only the commonest keywords. `False` proves nothing."""
    if not isinstance(node, dict):
        return isinstance(node, bool)
    return all(_is_plain(key, value) for key, value in node.items())


def _is_plain(keyword: str, value: Any) -> bool:
    match keyword, value:
        case "type", "string" | "integer" | "number" | "boolean" | "object" | "array" | "null":
            return True
        case ("description" | "format", str()) | ("enum", list()) | ("default" | "const", _):
            return True
        case "required", list():
            return all(isinstance(name, str) for name in value) and len(set(value)) == len(value)
        case "properties", dict():
            return all(map(is_plainly_valid, value.values()))
    return keyword in ("items", "additionalProperties") and is_plainly_valid(value)


def expanded_size(root: JSON) -> int:
    """How many nodes `root` would have with its references written out, counting a recursive one as one node."""
    sizes = {"#": 1}

    def size(node: Any) -> int:
        if not isinstance(node, dict):
            return 1
        parts = [1]
        map_children(omit(node, "$defs"), lambda child: parts.append(size(child)))
        if ref := node.get("$ref"):
            if ref not in sizes:
                sizes[ref] = 1
                sizes[ref] = size(target(root, ref))
            parts.append(sizes[ref])
        return sum(parts)

    return size(root)


class _Tidier:
    def __init__(self, source: JSON) -> None:
        self.source = source
        self.refs = {"#": "#"}
        self.definitions: JSON = {}
        self.waiting: list[tuple[str, Any]] = []

    def whole(self) -> JSON:
        root: JSON = self.node(self.source, 0)
        for name, definition in self.waiting:
            self.definitions[name] = self.node(definition, 0)
        root |= {"$defs": self.definitions} if self.definitions else {}
        loop_free: set[str] = set()
        for ref in self.refs.values():
            _refuse_endless(root, {"$ref": ref}, (), loop_free)
        return root

    def node(self, node: Any, depth: int) -> Any:
        if not isinstance(node, dict):
            return node
        if depth > MAX_DEPTH:
            raise RecursionError
        node = _modern(omit(node, *_NOT_FOR_MODELS))
        node |= {key: list(map(_labelled, node[key])) for key in ("anyOf", "oneOf") if isinstance(node.get(key), list)}
        node = map_children(node, lambda child: self.node(child, depth + 1))
        if "$dynamicRef" in node:
            raise ValueError("$dynamicRef is not supported; use $ref")
        if "$ref" in node:
            node["$ref"] = self.local(node["$ref"])
        return node

    def local(self, ref: Any) -> str:
        if not isinstance(ref, str) or not (ref == "#" or ref.startswith("#/")):
            raise ValueError(f"the reference {ref!r} is not a path within it, and is never fetched; move that to $defs")
        if ref not in self.refs:
            found: Any = self.source
            steps = [unquote(step).replace("~1", "/").replace("~0", "~") for step in ref[2:].split("/")]
            try:
                for step in steps:
                    found = found[int(step) if isinstance(found, list) else step]
            except (LookupError, ValueError, TypeError):
                raise ValueError(f"the reference {ref!r} points to nothing") from None
            name = re.sub(r"[^A-Za-z0-9_-]", "_", steps[-1])
            while name in self.definitions:
                name += "_"
            self.refs[ref], self.definitions[name] = DEFS + name, None
            self.waiting.append((name, found))
        return self.refs[ref]


def _refuse_endless(root: JSON, node: Any, path: tuple[str, ...], loop_free: set[str]) -> None:
    """A reference that reaches itself without entering a property or an item would never finish validating."""
    if not isinstance(node, dict):
        return
    if (ref := node.get("$ref")) and ref not in loop_free:
        if ref in path:
            raise ValueError(f"the reference {ref!r} is defined as itself")
        _refuse_endless(root, target(root, ref), (*path, ref), loop_free)
        loop_free.add(ref)
    branches = [*node.get("allOf", ()), *node.get("anyOf", ()), *node.get("oneOf", ())]
    for branch in (*branches, *map(node.get, ("not", "if", "then", "else"))):
        _refuse_endless(root, branch, path, loop_free)


def _labelled(option: Any) -> Any:
    """An option's title may be all that says what it means, as in `{"const": "03", "title": "Refund"}`."""
    if not isinstance(option, dict) or not option.get("title"):
        return option
    words = dict.fromkeys(filter(None, (option["title"], option.get("description"))))
    return {**option, "description": ": ".join(words)}


def _modern(node: JSON) -> JSON:
    """Respell what OpenAPI and the older drafts write differently."""
    if isinstance(node.get("items"), list):
        node["prefixItems"], node["items"] = node["items"], node.pop("additionalItems", {})
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(node.get(exclusive), bool) and node.pop(exclusive) and bound in node:
            node[exclusive] = node.pop(bound)
    if isinstance(node.get("dependencies"), dict):
        for name, needs in node.pop("dependencies").items():
            node.setdefault("dependentRequired" if isinstance(needs, list) else "dependentSchemas", {})[name] = needs
    if node.pop("nullable", False) and "null" not in types_of(node):
        if node.keys() & {"$ref", "allOf", "anyOf", "oneOf", "enum", "const"}:  # These would still refuse a null.
            notes: JSON = {key: node.pop(key) for key in ("description", "default") if key in node}
            return {"anyOf": [node, {"type": "null"}], **notes}
        if "type" in node:
            node["type"] = [*types_of(node), "null"]
    return node
