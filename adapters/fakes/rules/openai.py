"""The rules for schemas that OpenAI's two wires share."""

import re
from collections.abc import Iterator

from toolcall._internal.json import JSON

from ..request import Request
from . import common, schemas
from .common import words

OWN_MODELS = r"^(ft:)?(gpt-(?!oss)|chatgpt-|o\d)"
STRICT = schemas.Strict(
    refused_keywords=words(
        "oneOf allOf not uniqueItems contains patternProperties propertyNames minProperties maxProperties "
        "unevaluatedProperties unevaluatedItems"
    ),
    refused_patterns=schemas.LOOK_AROUND,
    formats=schemas.FORMATS,
)
REFUSED_AT_ROOT = ("oneOf", "anyOf", "allOf", "enum", "not")
TYPE_KEYWORDS = {"type", "anyOf", "oneOf", "allOf", "$ref", "enum", "const"}
TOP_LEVEL_REFERENCE = r"#(/(\$defs|definitions)/[^/]+)?"


def maybe_openai(request: Request) -> bool:
    """Return whether nothing says that a compatible host, with its looser rules, is meant."""
    return request.host in ("", "openai", "azure")


def surely_openai(request: Request) -> bool:
    """Return whether the model is OpenAI's too. Only then are unknown fields refused: other hosts add their own."""
    return maybe_openai(request) and request.model_is(OWN_MODELS)


def functions(request: Request, definitions: list[JSON]) -> Iterator[str]:
    """Function tools have valid names and schemas."""
    names = (tool["name"] for tool in definitions)
    yield from common.matches("the tool name", names, common.NAME_64)
    for tool in definitions:
        if tool.get("parameters") and maybe_openai(request):
            where = f"tool {tool['name']}"
            yield from _schema(where, tool["parameters"])
            if tool.get("strict"):
                yield from _strict_schema(where, tool["parameters"])


def output_format(request: Request, spec: JSON) -> Iterator[str]:
    """A `json_schema` output format has a valid name and schema."""
    yield from common.matches("the output format's name", [spec.get("name")], common.NAME_64)
    if spec.get("strict") and maybe_openai(request):
        yield from _schema("output format", spec["schema"])
        yield from _strict_schema("output format", spec["schema"])


def _schema(where: str, schema: JSON) -> Iterator[str]:
    yield from schemas.object_root(where, schema, REFUSED_AT_ROOT)
    yield from schemas.arrays_have_items(where, schema)


def _strict_schema(where: str, schema: JSON) -> Iterator[str]:
    yield from STRICT.violations(where, schema)
    depth = 0
    for path, node in schemas.walk(schema):
        yield from _strict_node(where + path, node)
        depth = max(depth, path.count("/properties/"))
    yield from common.at_most(f"levels in {where}", depth, 10)
    yield from common.at_most(f"properties in {where}", schemas.count_properties(schema), 5000)


def _strict_node(where: str, node: JSON) -> Iterator[str]:
    missing = schemas.optional_properties(node)
    if missing:
        yield f"{where}: strict mode needs every property in required; missing {missing}"
    if "$ref" in node:
        has_siblings = len(node) > 1
        if has_siblings or not re.fullmatch(TOP_LEVEL_REFERENCE, node["$ref"]):
            yield f"{where}: strict mode takes a $ref alone, to the root or a top-level definition"
    if TYPE_KEYWORDS.isdisjoint(node):
        yield f"{where}: strict mode needs a type"
