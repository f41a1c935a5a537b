"""What Bedrock Converse refuses."""

from collections.abc import Iterator

from toolcall._internal.json import JSON

from ..request import Request
from ..signatures import check_signed
from . import anthropic, common, schemas
from .common import Turn, words
from .models import bedrock as models

FIELDS = words(
    "modelId messages system inferenceConfig toolConfig guardrailConfig projectIdentifier additionalModelRequestFields "
    "promptVariables additionalModelResponseFieldPaths requestMetadata performanceConfig serviceTier outputConfig"
)
INFERENCE_FIELDS = words("maxTokens temperature topP stopSequences")
BLOCKS = words(
    "text image document video audio toolUse toolResult guardContent cachePoint reasoningContent citationsContent "
    "searchResult toolAddition toolRemoval"
)
RESULT_PARTS = words("json text image document video searchResult")
RESULTS_ALONE = r"llama|pixtral|palmyra|mistral\.(mistral|mixtral)-(7b|8x7b|small-2402|large-240)"
STRICT = schemas.Strict(
    refused_keywords=(*schemas.BOUNDS, "maxItems"),
    refused_patterns=f"{schemas.LOOK_AROUND}|{schemas.BACK_REFERENCE}",
    closed_objects=False,
    max_min_items=1,
)


def tool_names(body: JSON) -> list[str]:
    """Return the names of the tools on offer."""
    return [spec["name"] for spec in _tool_specs(body)]


def violations(request: Request) -> Iterator[str]:
    """Yield each reason for which the provider would refuse `request`."""
    body = request.body
    yield from common.required("the request", body, "messages")
    yield from common.known_fields("the request", body, FIELDS)
    settings = body.get("inferenceConfig", {})
    yield from common.known_fields("inferenceConfig", settings, INFERENCE_FIELDS)
    if "toolConfig" in body:
        yield from _tools(request)
        yield from _tool_choice(body)
    text_format = body.get("outputConfig", {}).get("textFormat")
    if text_format:
        schema_text = text_format["structure"]["jsonSchema"]["schema"]
        yield from common.text_arguments("outputConfig's schema", schema_text)
    for where, block in common.numbered("system", body.get("system", ())):
        yield from _block(where, block, request)
    yield from _history(request)
    yield from models.violations(request)


def _tool_specs(body: JSON) -> list[JSON]:
    tools = body.get("toolConfig", {}).get("tools", ())
    return [tool["toolSpec"] for tool in tools if "toolSpec" in tool]


def _tools(request: Request) -> Iterator[str]:
    body = request.body
    names = tool_names(body)
    yield from common.required("toolConfig", body["toolConfig"], "tools")
    yield from common.matches("the tool name", names, common.NAME_64)
    yield from common.unique("the tool name", names)
    for spec in _tool_specs(body):
        where = f"tool {spec['name']}"
        schema = spec["inputSchema"]["json"]
        if spec.get("description") == "":
            yield f"{where}: a description may not be empty"
        if request.model_is("claude"):
            yield from anthropic.input_schema(where, schema)
        else:
            yield from schemas.object_root(where, schema)
        if spec.get("strict"):
            yield from STRICT.violations(where, schema)


def _tool_choice(body: JSON) -> Iterator[str]:
    choice = body["toolConfig"].get("toolChoice")
    match choice:
        case None | {"auto": {}} | {"any": {}}:
            pass
        case {"tool": {**tool}}:
            yield from common.offered(tool.get("name"), tool_names(body))
        case _:
            yield f"toolChoice must be auto, any or tool, not {choice!r}"


def _history(request: Request) -> Iterator[str]:
    messages = request.body["messages"]
    if messages and messages[0]["role"] != "user":
        yield "a conversation must start with a user message"
    for where, message in common.numbered("messages", messages):
        yield from _message(where, message, request)
    turns = [Turn(_client_ids(message, "toolUse"), _client_ids(message, "toolResult")) for message in messages]
    yield from common.pairing(turns, together=True)
    call_ids = common.call_ids(turns)
    yield from common.matches("the call id", call_ids, "[a-zA-Z0-9_.:-]{1,64}")
    yield from common.unique("the call id", call_ids)
    uses_tools = any(turn.calls or turn.results for turn in turns)
    if uses_tools and "toolConfig" not in request.body:
        yield "toolConfig must be defined when the history has toolUse or toolResult blocks"


def _client_ids(message: JSON, kind: str) -> list[str]:
    """Return the ids of the calls that the client runs, or of their results. Server tools' blocks have a `type`."""
    found = [block[kind] for block in message["content"] if kind in block]
    return [block["toolUseId"] for block in found if block.get("type") in (None, "tool_use")]


def _message(where: str, message: JSON, request: Request) -> Iterator[str]:
    roles: tuple[str, ...] = ("user", "assistant")
    if request.model_is(anthropic.SYSTEM_TURNS):
        roles += ("system",)
    yield from common.one_of(f"{where}.role", message["role"], roles)
    yield from common.required(where, message, "content")
    content = message["content"]
    for place, block in common.numbered(f"{where}.content", content):
        yield from _block(place, block, request)
    text = "".join(block.get("text", "") for block in content)
    if text.isspace():  # White space does pass beside other text.
        yield f"{where}: text may not be blank"
    is_result = ["toolResult" in block for block in content if "cachePoint" not in block]
    is_mixed = any(is_result) and not all(is_result)
    if is_mixed and request.model_is(RESULTS_ALONE):
        yield f"{where}: this model needs results alone in their turn"
    if not common.results_come_first(is_result) and request.model_is("claude"):
        yield f"{where}: toolResult blocks must come first in their turn"


def _block(where: str, block: JSON, request: Request) -> Iterator[str]:
    yield from common.known_fields(where, block, BLOCKS)
    if len(block) != 1:
        yield f"{where}: a block must have exactly one key"
    match block:
        case {"text": ""}:
            yield f"{where}: text may not be blank"
        case {"toolUse": call}:
            yield from common.object_arguments(where, call["input"])
            yield from common.matches(f"{where}: the tool name", [call["name"]], common.NAME_64)
        case {"toolResult": result}:
            yield from _tool_result(where, result)
        case {"reasoningContent": {"reasoningText": thought}} if request.model_is("claude"):
            yield from check_signed(where, thought.get("signature"), thought["text"])


def _tool_result(where: str, result: JSON) -> Iterator[str]:
    parts = result["content"]
    for part in parts:
        yield from common.known_fields(where, part, RESULT_PARTS)
    is_empty = all(part.get("text") == "" for part in parts)
    if is_empty and result.get("status") == "error":
        yield f"{where}: an error result may not be empty"
