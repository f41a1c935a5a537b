"""What OpenAI's two wires share: schema rules, model rules and errors."""

import re
from collections.abc import Iterator

from toolcall._internal.json import JSON

from . import _rules as rules
from . import _schemas as schemas
from ._rules import Request

OVERFLOW = "Your input exceeds the context window of this model: it is over the maximum context length."
OWN_MODELS = r"^(ft:)?(gpt-(?!oss)|chatgpt-|o\d)"
REASONING_MODELS = r"^(o\d|gpt-[56](?!.*-chat))"
REASON_BY_DEFAULT = r"^(o\d|gpt-5(-(?!chat)|$)|gpt-5\.6|gpt-6)"
STRICT = schemas.Strict(
    keywords="oneOf allOf not uniqueItems contains patternProperties propertyNames minProperties maxProperties "
    "unevaluatedProperties unevaluatedItems",
    patterns=schemas.LOOK_AROUND,
    formats=schemas.FORMATS,
)
_ERRORS = {
    401: ("invalid_request_error", "invalid_api_key"),
    404: ("invalid_request_error", "model_not_found"),
    429: ("rate_limit_error", "rate_limit_exceeded"),
}


def maybe_openai(request: Request) -> bool:
    """Whether nothing says that a compatible host, with its looser rules, is meant."""
    return request.host in ("", "openai", "azure")


def surely_openai(request: Request) -> bool:
    """Whether the model is OpenAI's too. Only then are unknown fields refused, since other hosts add their own."""
    return maybe_openai(request) and request.model_is(OWN_MODELS)


def reasons(request: Request, effort: str | None) -> bool:
    """Whether reasoning is on."""
    return effort != "none" and request.model_is(REASONING_MODELS if effort else REASON_BY_DEFAULT)


def sampling(request: Request, effort: str | None) -> Iterator[str]:
    """Sampling values are in range, and left alone while the model reasons."""
    yield from rules.in_range(request.body, "temperature", 0, 2)
    if surely_openai(request) and reasons(request, effort):
        for key in ("temperature", "top_p"):
            if request.body.get(key) not in (None, 1):
                yield f"Unsupported parameter: {key!r} is not supported with this model while it reasons"


def functions(request: Request, definitions: list[JSON]) -> Iterator[str]:
    """The names and schemas of function tools."""
    yield from rules.spelling("the tool name", (tool["name"] for tool in definitions), rules.NAME_64)
    for tool in definitions:
        if tool.get("parameters") and maybe_openai(request):
            yield from _schema(f"tool {tool['name']}", tool["parameters"], tool.get("strict"))


def output_format(request: Request, spec: JSON) -> Iterator[str]:
    """A `json_schema` output format."""
    yield from rules.spelling("the output format's name", [spec.get("name")], rules.NAME_64)
    if spec.get("strict") and maybe_openai(request):
        yield from _schema("output format", spec["schema"], True)


def error(status: int, message: str) -> JSON:
    """The body of an HTTP error."""
    kind, code = _ERRORS.get(status, ("server_error",) * 2 if status >= 500 else ("invalid_request_error", None))
    code = "context_length_exceeded" if message == OVERFLOW else code
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}


def _schema(where: str, schema: JSON, strict: bool | None) -> Iterator[str]:
    yield from schemas.object_root(where, schema, "oneOf anyOf allOf enum not")
    yield from schemas.arrays_have_items(where, schema)
    if not strict:
        return
    yield from STRICT.violations(where, schema)
    nodes = list(schemas.walk(schema))
    for path, node in nodes:
        if missing := schemas.optional(node):
            yield f"{where}{path}: strict mode needs every property in required; missing {missing}"
        if "$ref" in node and (len(node) > 1 or not re.fullmatch(r"#(/(\$defs|definitions)/[^/]+)?", node["$ref"])):
            yield f"{where}{path}: strict mode takes a $ref alone, to the root or a top-level definition"
        if not node.keys() & {"type", "anyOf", "oneOf", "allOf", "$ref", "enum", "const"}:
            yield f"{where}{path}: strict mode needs a type"
    yield from rules.at_most(f"levels in {where}", max(path.count("/properties/") for path, _ in nodes), 10)
    yield from rules.at_most(f"properties in {where}", sum(len(node.get("properties", ())) for _, node in nodes), 5000)
