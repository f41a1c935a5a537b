"""Translates a schema into one provider's dialect. What is left out here is still validated on the reply."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

from .._internal.json import JSON, dumps, omit
from ..tools.schema import DEFS, MAX_EXPANDED_NODES, Schema, map_children, target, types_of
from .profile import Profile, StrictRules
from .schema_merging import intersection, nullable, union

_MAX_NODES = MAX_EXPANDED_NODES // 4
_NOT_AT_ROOT = ("enum", "const", "not", "if", "then", "else")
_STRUCTURE = {"type", "properties", "required", "additionalProperties", "items", "enum", "anyOf", "$ref", "$defs"}
_ANNOTATIONS = {"discriminator", "deprecated", "readOnly", "writeOnly"}
# Lookarounds, backreferences and word boundaries.
_ADVANCED_PATTERN = re.compile(r"\(\?<?[=!]|\\[1-9bB]")
_JSON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}


@dataclass
class Translation:
    """A schema as it goes on the wire, with what changed and how much of a strict budget it uses."""

    schema: JSON
    strict: bool = False
    why_not_strict: str = ""
    changes: dict[str, None] = field(default_factory=dict)
    cost: Counter[str] = field(default_factory=Counter)


def translate(schema: Schema, profile: Profile, strict: StrictRules | None) -> Translation:
    """Return `schema` for a provider: strict if asked and possible. Raises `ValueError` if it cannot be expressed."""
    key = (profile.inline_refs, tuple(profile.dropped_keywords), tuple(profile.keyword_values.items()), strict)
    if key not in schema.translations:
        schema.translations[key] = _translate_uncached(schema, profile, strict)
    translation: Translation = schema.translations[key]
    return translation


def over_budget(rules: StrictRules, cost: Counter[str]) -> str:
    """Return the limit of strict mode that `cost` exceeds, in words, or an empty string."""
    for what, limit in rules.budget:
        if cost[what] > limit:
            return f"the limit is {limit} {what}"
    return ""


def _translate_uncached(schema: Schema, profile: Profile, strict: StrictRules | None) -> Translation:
    try:
        return _Translator(schema.json, profile, strict).translate()
    except (_NotStrict, ValueError) as error:
        reason = str(error)
    except RecursionError:
        reason = "it is nested too deeply"
    if strict is None:
        raise ValueError(reason)
    loose = translate(schema, profile, None)
    return replace(loose, why_not_strict=reason)


class _NotStrict(Exception):
    """The schema cannot be expressed in strict mode, for the reason in the message."""


class _Translator:
    """One walk over one schema."""

    def __init__(self, source: JSON, profile: Profile, strict: StrictRules | None) -> None:
        self.source = source
        self.profile = profile
        self.strict = strict
        self.changes: dict[str, None] = {}
        self.cost = Counter(tools=1)
        self.definitions: JSON = {}
        self.open_refs = ["#"]  # The references that lead to the current node.
        self.node_count = 0
        self.depth = 0
        self.max_depth = 0

    def translate(self) -> Translation:
        schema = self.node(self.root())
        if self.strict:
            limit = over_budget(self.strict, self.cost + Counter(depth=self.max_depth))
            if limit:
                raise _NotStrict(limit)
        if self.definitions:
            schema["$defs"] = self.definitions
        return Translation(schema, strict=self.strict is not None, changes=self.changes, cost=self.cost)

    def root(self) -> JSON:
        """Return the root as one plain object schema, which is what every provider needs there."""
        root = self.flatten(omit(self.source, "$defs"))
        if root.get("type") and "object" not in types_of(root):
            raise ValueError(f"its root must be an object with named parameters, not of type {root['type']!r}")
        if self.strict and self.changes:
            raise _NotStrict("its root is a union")
        if "allOf" in self.source:
            self.note("allOf at the root became one object")
        left_out = [keyword for keyword in _NOT_AT_ROOT if keyword in root]
        if left_out:
            self.note(f"{', '.join(left_out)} at the root is only checked on the reply")
        kept = omit(root, "type", "description", "discriminator", *_NOT_AT_ROOT)
        return {"type": "object", "properties": {}, **kept}

    def note(self, change: str) -> None:
        self.changes[change] = None

    def count_node(self) -> None:
        self.node_count += 1
        if self.node_count > _MAX_NODES:
            raise ValueError(f"it has more than {_MAX_NODES:,} nodes with its references written out")

    def flatten(self, node: Any, unions: bool = True) -> JSON:
        """Return one schema for `node`, with its `$ref`, `allOf` and, if asked, its unions merged in."""
        if not isinstance(node, dict):
            return {}
        self.count_node()
        parts = list(node.get("allOf", ()))
        if "$ref" in node:
            parts.insert(0, target(self.source, node["$ref"]))
        flat: JSON = {}
        for part in parts:
            flat = intersection(flat, self.flatten(part, unions))
        flat = intersection(flat, omit(node, "$ref", "allOf", "$defs"))
        for keyword in ("anyOf", "oneOf"):
            if unions and keyword in flat:
                self.note(f"{keyword} at the root became one object")
                options = [self.flatten(option) for option in flat.pop(keyword)]
                flat = intersection(union(options), flat)
        return flat

    def node(self, node: Any) -> Any:
        """Translate a node and all below it."""
        self.count_node()
        if not isinstance(node, dict):  # The schemas `true` and `false`.
            if self.strict:
                raise _NotStrict("a value may be of any type" if node else "a value can never be given")
            return node
        if "$ref" in node:
            return self.reference(node)
        if self.strict and "allOf" in node:
            return self.all_of(node)

        node = dict(node)
        self.fill_items(node)
        dropped = self.profile.dropped_keywords
        if "const" in node and (self.strict or "const" in dropped):
            node["enum"] = [node.pop("const")]
            self.note("const became enum")
        node = self.move_to_description(node, [keyword for keyword in node if keyword in dropped])
        if self.strict:
            return self.strict_node(node, self.strict)
        node = self.move_to_description(node, self.with_refused_values(node))
        return map_children(node, self.node)

    def with_refused_values(self, node: JSON) -> list[str]:
        """Return the keywords of `node` that the provider knows, but not with the values that they have here."""
        accepted = self.profile.keyword_values
        limited = [keyword for keyword in node if keyword in accepted]
        return [keyword for keyword in limited if not re.fullmatch(accepted[keyword], str(node[keyword]))]

    def node_within(self, refs: list[str], node: Any) -> Any:
        """Translate a node that was reached through `refs`."""
        outer_count = len(self.open_refs)
        self.open_refs += refs
        translated = self.node(node)
        del self.open_refs[outer_count:]
        return translated

    def all_of(self, node: JSON) -> Any:
        refs = [part["$ref"] for part in node["allOf"] if isinstance(part, dict) and "$ref" in part]
        if any(ref in self.open_refs for ref in refs):
            raise _NotStrict("it is recursive through allOf")
        self.note("allOf became one schema")
        return self.node_within(refs, self.flatten(node, unions=False))

    def fill_items(self, node: JSON) -> None:
        """Give an array an `items` schema that also covers its `prefixItems`."""
        if "array" in types_of(node) and not isinstance(node.get("items"), dict):
            prefix_items = node.get("prefixItems", [])
            if node.get("items") is False:
                node["maxItems"] = len(prefix_items)
            is_tuple = prefix_items and node.get("maxItems") == len(prefix_items)
            node["items"] = {"anyOf": prefix_items} if is_tuple else {}
            self.note("an array without items is given some")
        elif self.strict and node.get("prefixItems") and "items" in node:
            node["items"] = {"anyOf": [*node["prefixItems"], node["items"]]}

    def reference(self, node: JSON) -> Any:
        ref = node["$ref"]
        siblings = omit(node, "$ref")
        definition = target(self.source, ref)
        inline = self.profile.inline_refs
        if ref in self.open_refs:
            if self.strict and (inline or not self.strict.recursion):
                raise _NotStrict("it is recursive")
            if inline:
                return self.recursion_stub(definition)
        elif inline or (self.strict and siblings):
            if inline:
                self.note("references are written out")
            if not isinstance(definition, dict):
                definition = {}
            return self.node_within([ref], intersection(definition, siblings))

        self.define(ref, definition)
        if not self.strict:
            return {"$ref": ref, **self.node(siblings)}
        if siblings:
            self.note(f"{', '.join(siblings)} beside a recursive reference is left out")
        return {"$ref": ref}

    def recursion_stub(self, definition: JSON) -> Any:
        self.note("a recursive reference is shown one level deep")
        stub = {}
        if "type" in definition:
            stub["type"] = definition["type"]
        stub["description"] = "The same shape as the enclosing one."
        return self.node(stub)

    def define(self, ref: str, definition: Any) -> None:
        name = ref.removeprefix(DEFS)
        if ref != "#" and name not in self.definitions:
            self.definitions[name] = {}  # A placeholder, so that a recursive definition is translated once.
            self.definitions[name] = self.node_within([ref], definition)

    def move_to_description(self, node: JSON, keywords: list[str]) -> JSON:
        """Remove `keywords`, and add the constraints among them to the description for the model to read."""
        constraints = [keyword for keyword in keywords if not _is_annotation(keyword)]
        kept = omit(node, *keywords)
        if constraints:
            self.note(f"{', '.join(constraints)} moved to the description")
            rules = "; ".join(f"{keyword}: {dumps(node[keyword])}" for keyword in constraints)
            description = node.get("description", "")
            kept["description"] = f"{description} ({rules})".lstrip()
        return kept

    def strict_node(self, node: JSON, rules: StrictRules) -> JSON:
        node = self.with_plain_union(node)
        if any(type(value) not in _JSON_TYPES for value in node.get("enum", ())):
            raise _NotStrict("an enum holds objects or arrays")
        if "type" not in node and "anyOf" not in node:
            node["type"] = _implied_type(node)

        is_object = "object" in types_of(node)
        if not is_object:
            node = omit(node, "properties", "required")
        elif self.is_free_form(node):
            raise _NotStrict("it has a free-form map")

        refused = self.with_refused_values(node)
        unenforced = [key for key, value in node.items() if key in refused or not _enforces(rules, key, value)]
        node = self.move_to_description(node, unenforced)
        node = omit(node, "additionalProperties")
        if "anyOf" in node or isinstance(node.get("type"), list):
            self.cost["union"] += 1
        if is_object:
            return self.strict_object(node, rules)
        return map_children(node, self.node)

    def with_plain_union(self, node: JSON) -> JSON:
        """Rewrite a union as an `anyOf` with nothing beside it but a description."""
        if "oneOf" in node:
            node["anyOf"] = node.pop("oneOf")
            self.note("oneOf became anyOf")
        if "anyOf" in node and ("type" in node or "properties" in node):
            shared = omit(node, "anyOf", "description")
            options = [{"allOf": [shared, option]} for option in node["anyOf"]]
            return {**omit(node, *shared), "anyOf": options}
        return node

    def is_free_form(self, node: JSON) -> bool:
        """Return whether an object is meant to hold keys that it does not list."""
        if "patternProperties" in node:
            return True
        if "additionalProperties" in node:
            return node["additionalProperties"] is not False
        # At the root, an object without properties is a tool without parameters.
        return self.depth > 0 and not node.get("properties")

    def strict_object(self, node: JSON, rules: StrictRules) -> JSON:
        if "properties" in node:
            node["properties"] = {name: value for name, value in node["properties"].items() if value is not False}
        self.depth += 1
        self.max_depth = max(self.max_depth, self.depth)
        node = map_children(node, self.node)
        self.depth -= 1

        properties = node.get("properties", {})
        required = node.get("required", [])
        if not set(required) <= properties.keys():
            raise _NotStrict("it requires a property that it does not describe")
        if rules.one_required and not properties:
            raise _NotStrict("an object has no properties")
        if rules.all_required or (rules.one_required and not required):
            if len(required) < len(properties):
                self.note("optional parameters are sent as nullable, and a null is read as absent")
            optional = {name: nullable(value) for name, value in properties.items() if name not in required}
            properties = properties | optional
            required = list(properties)
        self.cost["fields"] += len(properties)
        self.cost["optional"] += len(properties) - len(required)
        return {**node, "properties": properties, "required": required, "additionalProperties": False}


def _is_annotation(keyword: str) -> bool:
    return keyword in _ANNOTATIONS or keyword.startswith("x-")


def _implied_type(node: JSON) -> str | list[str]:
    """Return the `type` that a node's properties or enum imply."""
    if "properties" in node:
        return "object"
    value_types = [_JSON_TYPES[type(value)] for value in node.get("enum", ())]
    types = list(dict.fromkeys(value_types))
    if not types:
        raise _NotStrict("a value may be of any type")
    return types[0] if len(types) == 1 else types


def _enforces(rules: StrictRules, keyword: str, value: Any) -> bool:
    if keyword == "format":
        return value in rules.formats
    if keyword == "pattern" and _ADVANCED_PATTERN.search(value):
        return False
    return keyword in _STRUCTURE or keyword in rules.keywords or keyword == "description"
