"""Cohere v2 chat."""

import uuid
from collections.abc import Iterator

from toolcall._internal.json import JSON

from . import _rules as rules
from . import _schemas as schemas
from ._reply import Reply, chat_call, pieces
from ._rules import Request

OVERFLOW = "too many tokens: size limit exceeded by 1 tokens. The limit for this model is 288000 tokens."
FIELDS = (
    "model messages tools strict_tools documents citation_options response_format safety_mode max_tokens "
    "stop_sequences temperature seed frequency_penalty presence_penalty k p logprobs tool_choice thinking priority "
    "stream"
)
MESSAGE_FIELDS = {"assistant": "role content tool_calls tool_plan citations", "tool": "role content tool_call_id"}
PARTS = {"user": "text image_url", "assistant": "text thinking", "tool": "text document"}
NO_TOOL_PLAN = r"command-a-plus|north-mini-code"
STRICT = schemas.Strict(
    keywords=f"allOf oneOf not {schemas.BOUNDS} minLength maxLength minItems maxItems",
    patterns=rf"^\^|(?<!\\)\$$|{schemas.LOOK_AROUND}",
    formats="date-time date time uuid",
    closed_objects=False,
)
# Version 2 has no word for the last two.
FINISH = {
    "stop": "COMPLETE",
    "tool_calls": "TOOL_CALL",
    "length": "MAX_TOKENS",
    "content_filter": "ERROR_TOXIC",
    "other": "OTHER",
}

tool_names = rules.chat_tool_names


def violations(request: Request) -> Iterator[str]:
    """What the provider refuses in `request`."""
    body = request.body
    yield from rules.required("the request", body, "messages")
    yield from rules.known_fields("the request", body, FIELDS)
    yield from _tools(body)
    if body.get("tool_choice") is not None:
        yield from rules.one_of("tool_choice", body["tool_choice"], "REQUIRED NONE")
        yield from rules.need_tools(body, "tool_choice")
    if output := body.get("response_format"):
        yield from rules.one_of("response_format.type", output["type"], "text json_object")
        if output["type"] != "text" and body.get("tools"):
            yield "response_format cannot be combined with tools"
    for where, message in rules.numbered("messages", body["messages"]):
        yield from _message(where, message, request)
    turns = rules.chat_turns(body["messages"])
    yield from rules.pairing(turns)
    yield from rules.unique("the call id", rules.call_ids(turns))


def _tools(body: JSON) -> Iterator[str]:
    yield from rules.spelling("the tool name", tool_names(body), "[A-Za-z_][A-Za-z0-9_]*")
    for where, tool in rules.numbered("tools", body.get("tools") or ()):
        yield from rules.known_fields(where, tool, "type function")
        yield from rules.known_fields(where, tool["function"], "name description parameters")
    if not body.get("strict_tools"):
        return
    fields = 0
    for function in rules.chat_functions(body):
        where = f"tool {function['name']}"
        yield from STRICT.violations(where, function["parameters"])
        for path, node in schemas.walk(function["parameters"], where):
            fields += len(node.get("properties", ()))
            if schemas.has_type(node, "object") and not node.get("required"):
                yield f"{path}: strict mode needs a required property in every object"
    yield from rules.at_most("fields in strict tools", fields, 200)


def _message(where: str, message: JSON, request: Request) -> Iterator[str]:
    role, calls = message["role"], message.get("tool_calls") or ()
    parts = rules.blocks(message.get("content") or None)
    yield from rules.one_of(f"{where}.role", role, "system user assistant tool")
    yield from rules.known_fields(where, message, MESSAGE_FIELDS.get(role, "role content"))
    for part in parts:
        yield from rules.one_of(f"{where}: the type of a {role} message's part", part["type"], PARTS.get(role, "text"))
    if role != "tool" and not calls and all(part["type"] == "text" and rules.blank(part["text"]) for part in parts):
        yield f"{where}: a message needs content or tool_calls"
    if calls and any(part.get("text") for part in parts):
        yield f"{where}: an assistant message with tool_calls may not hold text"
    if message.get("tool_plan") and request.model_is(NO_TOOL_PLAN):
        yield f"{where}: tool_plan is not supported by {request.model}"
    for call in calls:
        if call["function"]["arguments"] != "null":  # Cohere's own spelling of no arguments.
            yield from rules.text_arguments(where, call["function"]["arguments"])


def call_id(key: str, name: str) -> str:
    """An id in this wire's style."""
    return f"{name}_{key[:12]}"


def whole(reply: Reply) -> JSON:
    """The reply as one body."""
    message: JSON = {"role": "assistant"}
    if parts := _parts(reply):
        message["content"] = [{"type": kind, kind: text} for kind, text in parts]
    if reply.calls:
        message["tool_calls"] = [chat_call(call) for call in reply.calls]
    return {"id": _id(reply), "message": message, **_ending(reply)}


def events(reply: Reply) -> Iterator[JSON]:
    """The reply as a stream."""

    def event(kind: str, index: int, **message: JSON) -> JSON:
        return {"type": kind, "index": index, "delta": {"message": message}}

    yield {"type": "message-start", "id": _id(reply), "delta": {"message": {"role": "assistant"}}}
    for index, (kind, text) in enumerate(_parts(reply)):
        yield event("content-start", index, content={"type": kind, kind: ""})
        yield from (event("content-delta", index, content={kind: piece}) for piece in pieces(text))
        yield {"type": "content-end", "index": index}
    for index, call in enumerate(reply.calls):
        yield event("tool-call-start", index, tool_calls=chat_call(call._replace(text="")))
        for piece in pieces(call.text):
            yield event("tool-call-delta", index, tool_calls={"function": {"arguments": piece}})
        yield {"type": "tool-call-end", "index": index}
    yield {"type": "message-end", "delta": _ending(reply)}


def ends(event: JSON) -> bool:
    """Whether a client may take `event` for the end of the reply."""
    return bool(event["type"] == "message-end")


def error(status: int, message: str) -> JSON:
    """The body of an HTTP error."""
    return {"id": str(uuid.UUID(int=status)), "message": message}


def stream_error(status: int, message: str) -> JSON:
    """An error inside a stream. It has no place for a status."""
    return {"type": "message-end", "delta": {"finish_reason": "ERROR", "error": message}}


def _id(reply: Reply) -> str:
    return str(uuid.UUID(reply.key[:32]))


def _parts(reply: Reply) -> list[tuple[str, str]]:
    return [(kind, text) for kind, text in (("thinking", reply.reasoning), ("text", reply.text)) if text]


def _ending(reply: Reply) -> JSON:
    counts = reply.usage
    tokens = {"input_tokens": counts.input, "output_tokens": counts.output}
    billed = {key: count // 2 for key, count in tokens.items()}  # Lower, as in real replies, so a mix-up shows.
    usage = {"tokens": tokens, "billed_units": billed, "cached_tokens": counts.cache_read}
    return {"finish_reason": FINISH[reply.finish], "usage": usage}
