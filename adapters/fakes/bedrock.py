"""Bedrock Converse. A stream event is `{name: payload}`, as boto3 gives it."""

from collections.abc import Iterator

from toolcall._internal.json import JSON

from . import _rules as rules
from . import _schemas as schemas
from . import _signatures as signatures
from . import anthropic
from ._reply import Reply, pieces
from ._rules import Request, Turn

OVERFLOW = "Input is too long for requested model."
FIELDS = (
    "modelId messages system inferenceConfig toolConfig guardrailConfig projectIdentifier additionalModelRequestFields "
    "promptVariables additionalModelResponseFieldPaths requestMetadata performanceConfig serviceTier outputConfig"
)
BLOCKS = (
    "text image document video audio toolUse toolResult guardContent cachePoint reasoningContent citationsContent "
    "searchResult toolAddition toolRemoval"
)
RESULTS_ALONE = r"llama|mistral\.(mistral|mixtral)-(7b|8x7b|small-2402|large-240)"
STRICT = schemas.Strict(
    keywords=f"{schemas.BOUNDS} maxItems",
    patterns=f"{schemas.LOOK_AROUND}|{schemas.BACK_REFERENCE}",
    closed_objects=False,
    max_min_items=1,
)
FINISH = anthropic.FINISH | {"content_filter": "content_filtered", "other": "other"}
ERRORS = {
    401: "UnrecognizedClientException",
    403: "AccessDeniedException",
    404: "ResourceNotFoundException",
    408: "ModelTimeoutException",
    429: "ThrottlingException",
    503: "ServiceUnavailableException",
}


def tool_names(body: JSON) -> list[str]:
    """The names of the tools on offer."""
    return [spec["name"] for spec in _specs(body)]


def violations(request: Request) -> Iterator[str]:
    """What the provider refuses in `request`."""
    body = request.body
    yield from rules.required("the request", body, "messages")
    yield from rules.known_fields("the request", body, FIELDS)
    settings = body.get("inferenceConfig", {})
    yield from rules.known_fields("inferenceConfig", settings, "maxTokens temperature topP stopSequences")
    if request.model_is(anthropic.NO_SAMPLING):
        yield from (f"{key} is not supported" for key in ("temperature", "topP") if key in settings)
    if "toolConfig" in body:
        yield from _tools(body["toolConfig"], request)
    if output := body.get("outputConfig", {}).get("textFormat"):
        yield from rules.text_arguments("outputConfig's schema", output["structure"]["jsonSchema"]["schema"])
    for where, block in rules.numbered("system", body.get("system", ())):
        yield from _block(where, block, request)
    messages = body["messages"]
    if messages and messages[0]["role"] != "user":
        yield "a conversation must start with a user message"
    for where, message in rules.numbered("messages", messages):
        yield from _message(where, message, request)
    turns = [Turn(_ids(message, "toolUse"), _ids(message, "toolResult")) for message in messages]
    yield from rules.pairing(turns, together=True)
    yield from rules.spelling("the call id", rules.call_ids(turns), "[a-zA-Z0-9_.:-]{1,64}")
    yield from rules.unique("the call id", rules.call_ids(turns))
    if "toolConfig" not in body and any(turn.calls or turn.results for turn in turns):
        yield "toolConfig must be defined when the history has toolUse or toolResult blocks"


def _specs(body: JSON) -> list[JSON]:
    return [tool["toolSpec"] for tool in body.get("toolConfig", {}).get("tools", ()) if "toolSpec" in tool]


def _ids(message: JSON, kind: str) -> list[str]:
    """The ids of the calls that the client runs, or of their results. Server tools' blocks have a `type`."""
    found = [block[kind] for block in message["content"] if kind in block]
    return [block["toolUseId"] for block in found if block.get("type") in (None, "tool_use")]


def _tools(config: JSON, request: Request) -> Iterator[str]:
    names = tool_names(request.body)
    yield from rules.required("toolConfig", config, "tools")
    yield from rules.spelling("the tool name", names, rules.NAME_64)
    yield from rules.unique("the tool name", names)
    for spec in _specs(request.body):
        where, schema = f"tool {spec['name']}", spec["inputSchema"]["json"]
        if spec.get("description") == "":
            yield f"{where}: a description may not be empty"
        yield from (anthropic.input_schema if request.model_is("claude") else schemas.object_root)(where, schema)
        if spec.get("strict"):
            yield from STRICT.violations(where, schema)
    match config.get("toolChoice"):
        case None | {"auto": {}}:
            pass
        case {"any": {}} | {"tool": {}} as choice:
            if "tool" in choice:
                yield from rules.offered(choice["tool"].get("name"), names)
            thinking = request.body.get("additionalModelRequestFields", {}).get("thinking")
            yield from anthropic.forced_choice(request, thinking)
        case other:
            yield f"toolChoice must be auto, any or tool, not {other!r}"


def _message(where: str, message: JSON, request: Request) -> Iterator[str]:
    roles = "user assistant system" if request.model_is(anthropic.SYSTEM_TURNS) else "user assistant"
    yield from rules.one_of(f"{where}.role", message["role"], roles)
    yield from rules.required(where, message, "content")
    for place, block in rules.numbered(f"{where}.content", message["content"]):
        yield from _block(place, block, request)
    texts = "".join(block.get("text", "") for block in message["content"])
    if texts.isspace():  # White space does pass beside other text.
        yield f"{where}: text may not be blank"
    is_result = ["toolResult" in block for block in message["content"] if "cachePoint" not in block]
    if any(is_result) and not all(is_result) and request.model_is(RESULTS_ALONE):
        yield f"{where}: this model needs results alone in their turn"
    if is_result != sorted(is_result, reverse=True) and request.model_is("claude"):
        yield f"{where}: toolResult blocks must come first in their turn"


def _block(where: str, block: JSON, request: Request) -> Iterator[str]:
    yield from rules.known_fields(where, block, BLOCKS)
    if len(block) != 1:
        yield f"{where}: a block must have exactly one key"
    match block:
        case {"text": ""}:
            yield f"{where}: text may not be blank"
        case {"toolUse": call}:
            yield from rules.object_arguments(where, call["input"])
            yield from rules.spelling(f"{where}: the tool name", [call["name"]], rules.NAME_64)
        case {"toolResult": result}:
            for part in result["content"]:
                yield from rules.known_fields(where, part, "json text image document video searchResult")
            if result.get("status") == "error" and all(p.get("text") == "" for p in result["content"]):
                yield f"{where}: an error result may not be empty"
        case {"reasoningContent": {"reasoningText": thought}} if request.model_is("claude"):
            yield from signatures.signed(where, thought.get("signature"), thought["text"])


def call_id(key: str, name: str) -> str:
    """An id in this wire's style."""
    return f"tooluse_{key[:22]}"


def whole(reply: Reply) -> JSON:
    """The reply as one body."""
    content: list[JSON] = []
    if reply.reasoning:
        content.append({"reasoningContent": {"reasoningText": {"text": reply.reasoning, **_signature(reply)}}})
    if reply.text:
        content.append({"text": reply.text})
    content += [{"toolUse": {"toolUseId": call.id, "name": call.name, "input": call.value}} for call in reply.calls]
    output = {"message": {"role": "assistant", "content": content}}
    return {"output": output, "stopReason": FINISH[reply.finish], **_metadata(reply)}


def events(reply: Reply) -> Iterator[JSON]:
    """The reply as a stream. Only a call's block has a start event."""
    blocks: list[tuple[JSON | None, list[JSON]]] = []
    if reply.reasoning:
        thoughts = [*({"text": piece} for piece in pieces(reply.reasoning)), _signature(reply)]
        blocks.append((None, [{"reasoningContent": thought} for thought in thoughts]))
    if reply.text:
        blocks.append((None, [{"text": piece} for piece in pieces(reply.text)]))
    for call in reply.calls:
        arguments = [{"toolUse": {"input": piece}} for piece in pieces(call.text)]
        blocks.append(({"toolUse": {"toolUseId": call.id, "name": call.name}}, arguments))
    yield {"messageStart": {"role": "assistant"}}
    for index, (start, deltas) in enumerate(blocks):
        if start:
            yield {"contentBlockStart": {"contentBlockIndex": index, "start": start}}
        yield from ({"contentBlockDelta": {"contentBlockIndex": index, "delta": delta}} for delta in deltas)
        yield {"contentBlockStop": {"contentBlockIndex": index}}
    yield {"messageStop": {"stopReason": FINISH[reply.finish]}}
    yield {"metadata": _metadata(reply)}


def ends(event: JSON) -> bool:
    """Whether a client may take `event` for the end of the reply."""
    return "messageStop" in event


def exception_name(status: int) -> str:
    """The kind of an error, which goes in the header `x-amzn-ErrorType`."""
    return ERRORS.get(status, "InternalServerException" if status >= 500 else "ValidationException")


def error(status: int, message: str) -> JSON:
    """The body of an HTTP error."""
    return {"message": message}


def stream_error(status: int, message: str) -> JSON:
    """An error inside a stream."""
    name = exception_name(status)
    return {name[0].lower() + name[1:]: error(status, message)}


def _signature(reply: Reply) -> JSON:
    return {"signature": signatures.sign("bedrock", reply.reasoning)}


def _metadata(reply: Reply) -> JSON:
    counts = reply.usage
    usage = {
        "inputTokens": counts.uncached,
        "outputTokens": counts.output,
        "totalTokens": counts.total,
        "cacheReadInputTokens": counts.cache_read,
        "cacheWriteInputTokens": counts.cache_write,
    }
    return {"usage": usage, "metrics": {"latencyMs": 1}}
