"""A tidied schema in one provider's dialect. What is left out here is still checked on the reply."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

from .._internal.json import JSON, dumps, omit
from ..tools.schema import DEFS, MAX_EXPANDED_NODES, Schema, map_children, target, types_of
from .profile import Profile, StrictRules

_NOT_AT_ROOT = ("enum", "const", "not", "if", "then", "else")
_STRUCTURE = {"type", "properties", "required", "additionalProperties", "items", "enum", "anyOf", "$ref", "$defs"}
_ANNOTATIONS = {"discriminator", "deprecated", "readOnly", "writeOnly"}
_FANCY_PATTERN = re.compile(r"\(\?<?[=!]|\\[1-9bB]")
_JSON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}


@dataclass
class Translation:
    """A schema as it goes on the wire, with what changed and how much of a strict budget it uses."""

    schema: JSON
    strict: bool = False
    why_not_strict: str = ""
    changes: dict[str, None] = field(default_factory=dict)
    cost: Counter[str] = field(default_factory=Counter)


class _NotStrict(Exception):
    pass


def translate(schema: Schema, profile: Profile, strict: StrictRules | None) -> Translation:
    """`schema` for a provider: strict if asked and possible. Raises `ValueError` if it cannot be expressed."""
    key = profile.inline_refs, tuple(profile.dropped_keywords), strict
    if key not in schema.translations:
        try:
            schema.translations[key] = _Translator(schema.json, profile, strict).whole()
        except (_NotStrict, ValueError, RecursionError) as error:
            reason = "it is nested too deeply" if isinstance(error, RecursionError) else str(error)
            if strict is None:
                raise ValueError(reason) from None
            schema.translations[key] = replace(translate(schema, profile, None), why_not_strict=reason)
    translation: Translation = schema.translations[key]
    return translation


def over_budget(rules: StrictRules, cost: Counter[str]) -> str:
    """The limit of strict mode that `cost` passes, in words; empty if it passes none."""
    return next((f"the limit is {most} {what}" for what, most in rules.budget if cost[what] > most), "")


class _Translator:
    def __init__(self, source: JSON, profile: Profile, strict: StrictRules | None) -> None:
        self.source, self.profile, self.strict = source, profile, strict
        self.result = Translation({}, strict=strict is not None, cost=Counter(tools=1))
        self.definitions: JSON = {}
        self.path = ["#"]
        self.nodes = self.depth = self.deepest = 0

    def whole(self) -> Translation:
        root = self.flat(omit(self.source, "$defs"))
        if root.get("type") and "object" not in types_of(root):
            raise ValueError(f"its root must be an object with named parameters, not of type {root['type']!r}")
        if self.strict and self.result.changes:
            raise _NotStrict("its root is a union")
        if "allOf" in self.source:
            self.changed("allOf at the root became one object")
        if left_out := [key for key in _NOT_AT_ROOT if key in root]:
            self.changed(f"{', '.join(left_out)} at the root is only checked on the reply")
        root = {"type": "object", "properties": {}, **omit(root, "type", "description", "discriminator", *_NOT_AT_ROOT)}
        self.result.schema = self.node(root)
        if self.strict and (limit := over_budget(self.strict, self.result.cost + Counter(depth=self.deepest))):
            raise _NotStrict(limit)
        self.result.schema |= {"$defs": self.definitions} if self.definitions else {}
        return self.result

    def changed(self, what: str) -> None:
        self.result.changes[what] = None

    def flat(self, node: Any, unions: bool = True) -> JSON:
        """One object schema for `node`, with its `$ref`, `allOf` and, if asked, its unions folded in."""
        if not isinstance(node, dict):
            return {}
        self.count()
        parts = [target(self.source, node["$ref"])] if "$ref" in node else []
        whole: JSON = {}
        for part in (*parts, *node.get("allOf", ())):
            whole = _both(whole, self.flat(part, unions))
        whole = _both(whole, omit(node, "$ref", "allOf", "$defs"))
        for keyword in ("anyOf", "oneOf") if unions else ():
            if keyword in whole:
                self.changed(f"{keyword} at the root became one object")
                options = [self.flat(option) for option in whole.pop(keyword)]
                whole = _both(_either(options), whole)
        return whole

    def count(self) -> None:
        self.nodes += 1
        if self.nodes > MAX_EXPANDED_NODES // 4:
            raise ValueError(f"it has more than {MAX_EXPANDED_NODES // 4:,} nodes with its references written out")

    def node(self, node: Any) -> Any:
        self.count()
        if not isinstance(node, dict):
            if self.strict:
                raise _NotStrict("a value may be of any type" if node else "a value can never be given")
            return node
        if "$ref" in node:
            return self.reference(node)
        if self.strict and "allOf" in node:
            refs = [part["$ref"] for part in node["allOf"] if isinstance(part, dict) and "$ref" in part]
            if any(ref in self.path for ref in refs):
                raise _NotStrict("it is recursive through allOf")
            self.changed("allOf became one schema")
            return self.within(refs, self.flat(node, unions=False))
        node = dict(node)
        if "array" in types_of(node) and not isinstance(node.get("items"), dict):
            options = node.get("prefixItems", [])
            if node.get("items") is False:
                node["maxItems"] = len(options)
            closed = options and node.get("maxItems") == len(options)
            node["items"] = {"anyOf": options} if closed else {}
            self.changed("an array without items is given some")
        elif self.strict and node.get("prefixItems") and "items" in node:
            node["items"] = {"anyOf": [*node["prefixItems"], node["items"]]}
        if "const" in node and (self.strict or "const" in self.profile.dropped_keywords):
            node["enum"] = [node.pop("const")]
            self.changed("const became enum")
        node = self.without(node, [key for key in node if key in self.profile.dropped_keywords])
        if self.strict:
            return self.strict_node(node, self.strict)
        return map_children(node, self.node)

    def within(self, refs: list[str], node: Any) -> Any:
        self.path += refs
        translated = self.node(node)
        del self.path[len(self.path) - len(refs) :]
        return translated

    def reference(self, node: JSON) -> Any:
        ref, siblings = node["$ref"], omit(node, "$ref")
        definition = target(self.source, ref)
        recursive = ref in self.path
        if recursive and self.strict and (self.profile.inline_refs or not self.strict.recursion):
            raise _NotStrict("it is recursive")
        if self.profile.inline_refs and recursive:
            self.changed("a recursive reference is shown one level deep")
            shape = {key: definition[key] for key in definition.keys() & {"type"}}
            return self.node({**shape, "description": "The same shape as the enclosing one."})
        if not recursive and (self.profile.inline_refs or (self.strict and siblings)):
            if self.profile.inline_refs:
                self.changed("references are written out")
            return self.within([ref], _both(definition if isinstance(definition, dict) else {}, siblings))
        name = ref.removeprefix(DEFS)
        if ref != "#" and name not in self.definitions:
            self.definitions[name] = {}
            self.definitions[name] = self.within([ref], definition)
        if self.strict and siblings:
            self.changed(f"{', '.join(siblings)} beside a recursive reference is left out")
        return {"$ref": ref} if self.strict else {"$ref": ref, **self.node(siblings)}

    def without(self, node: JSON, keywords: list[str]) -> JSON:
        """Move `keywords` into the description, where the model can still read them."""
        told = [key for key in keywords if key not in _ANNOTATIONS and not key.startswith("x-")]
        kept = omit(node, *keywords)
        if told:
            self.changed(f"{', '.join(told)} moved to the description")
            rules = "; ".join(f"{key}: {dumps(node[key])}" for key in told)
            kept["description"] = f"{node.get('description', '')} ({rules})".lstrip()
        return kept

    def strict_node(self, node: JSON, rules: StrictRules) -> JSON:
        if "oneOf" in node:
            node["anyOf"] = node.pop("oneOf")
            self.changed("oneOf became anyOf")
        if "anyOf" in node and ("type" in node or "properties" in node):
            shared = omit(node, "anyOf", "description")
            options = [{"allOf": [shared, option]} for option in node["anyOf"]]
            node = {**omit(node, *shared), "anyOf": options}
        if any(type(value) not in _JSON_TYPES for value in node.get("enum", ())):
            raise _NotStrict("an enum holds objects or arrays")
        if "type" not in node and "anyOf" not in node:
            kinds = (
                ["object"] if "properties" in node else list({_JSON_TYPES[type(v)]: 0 for v in node.get("enum", ())})
            )
            if not kinds:
                raise _NotStrict("a value may be of any type")
            node["type"] = kinds[0] if len(kinds) == 1 else kinds
        is_object = "object" in types_of(node)
        node = node if is_object else omit(node, "properties", "required")
        others = node.get("additionalProperties", not node.get("properties") and self.depth > 0)
        if is_object and (others is not False or "patternProperties" in node):
            raise _NotStrict("it has a free-form map")
        node = self.without(node, [key for key, value in node.items() if not _enforces(rules, key, value)])
        self.depth += is_object
        self.deepest = max(self.deepest, self.depth)
        self.result.cost["union"] += "anyOf" in node or isinstance(node.get("type"), list)
        if "properties" in node:
            node["properties"] = {name: value for name, value in node["properties"].items() if value is not False}
        node = map_children(omit(node, "additionalProperties"), self.node)
        self.depth -= is_object
        return self.closed(node, rules) if is_object else node

    def closed(self, node: JSON, rules: StrictRules) -> JSON:
        properties, required = node.get("properties", {}), node.get("required", [])
        if not set(required) <= properties.keys():
            raise _NotStrict("it requires a property that it does not describe")
        if rules.one_required and not properties:
            raise _NotStrict("an object has no properties")
        if rules.all_required or (rules.one_required and not required):
            if len(required) < len(properties):
                self.changed("optional parameters are sent as nullable, and a null is read as absent")
            properties = {name: value if name in required else _nullable(value) for name, value in properties.items()}
            required = list(properties)
        self.result.cost.update(fields=len(properties), optional=len(properties) - len(required))
        return {**node, "properties": properties, "required": required, "additionalProperties": False}


def _enforces(rules: StrictRules, keyword: str, value: Any) -> bool:
    if keyword == "format":
        return value in rules.formats
    if keyword == "pattern" and _FANCY_PATTERN.search(value):
        return False
    return keyword in _STRUCTURE or keyword in rules.keywords or keyword == "description"


def _nullable(schema: JSON) -> JSON:
    options = schema.get("anyOf") or [omit(schema, "description")]
    if any("null" in types_of(option) and None in option.get("enum", [None]) for option in options):
        return schema
    return {"anyOf": [*options, {"type": "null"}], **{key: schema[key] for key in schema.keys() & {"description"}}}


def _both(first: JSON, second: JSON) -> JSON:
    """About what two schemas demand together. Where they differ on a keyword, the second wins."""
    whole = first | second
    if "properties" in first and "properties" in second:
        ours, theirs = first["properties"], second["properties"]
        shared = {name: _both(ours[name], value) for name, value in theirs.items() if _dicts(ours.get(name), value)}
        whole["properties"] = ours | theirs | shared
    if "required" in first and "required" in second:
        whole["required"] = list(dict.fromkeys(first["required"] + second["required"]))
    return whole


def _either(options: list[JSON]) -> JSON:
    """One object schema that admits what any of `options` does."""
    objects = [option for option in options if "object" in (types_of(option) or ["object"])]
    if not objects:
        return options[0]
    shapes: dict[str, list[Any]] = {}
    for option in objects:
        for name, shape in option.get("properties", {}).items():
            if shape not in shapes.setdefault(name, []):
                shapes[name].append(shape)
    properties = {name: found[0] if len(found) == 1 else {"anyOf": found} for name, found in shapes.items()}
    required = [name for name in objects[0].get("required", ()) if all(name in o.get("required", ()) for o in objects)]
    return {"properties": properties, "required": required}


def _dicts(*values: Any) -> bool:
    return all(isinstance(value, dict) for value in values)
