"""What Cohere v2 chat refuses."""

from collections.abc import Iterator

from toolcall._internal.json import JSON

from ..request import Request
from . import common, schemas
from .common import list_at, words

FIELDS = words(
    "model messages tools strict_tools documents citation_options response_format safety_mode max_tokens "
    "stop_sequences temperature seed frequency_penalty presence_penalty k p logprobs tool_choice thinking priority "
    "stream"
)
MESSAGE_FIELDS = {
    "assistant": words("role content tool_calls tool_plan citations"),
    "tool": words("role content tool_call_id"),
}
PART_TYPES = {
    "user": ("text", "image_url"),
    "assistant": ("text", "thinking"),
    "tool": ("text", "document"),
}
NO_TOOL_PLAN = r"command-a-plus|north-mini-code"
NO_THINKING = r"^command-(r|a-03|a-vision|a-translate)"
NO_TOOL_CHOICE = r"^command-r(?!7b)"
NO_ARGUMENTS = "null"  # Cohere itself writes this for a call without arguments.
STRICT = schemas.Strict(
    refused_keywords=("allOf", "oneOf", "not", *schemas.BOUNDS, "minLength", "maxLength", "minItems", "maxItems"),
    refused_patterns=rf"^\^|(?<!\\)\$$|{schemas.LOOK_AROUND}",
    formats=("date-time", "date", "time", "uuid"),
    closed_objects=False,
)

tool_names = common.chat_tool_names


def violations(request: Request) -> Iterator[str]:
    """Yield each reason for which the provider would refuse `request`."""
    body = request.body
    yield from common.required("the request", body, "messages")
    yield from common.known_fields("the request", body, FIELDS)
    yield from _model(request)
    yield from _tools(body)
    if body.get("strict_tools"):
        yield from _strict_tools(body)
    if body.get("tool_choice") is not None:
        yield from common.one_of("tool_choice", body["tool_choice"], ("REQUIRED", "NONE"))
        yield from common.need_tools(body, "tool_choice")
    if body.get("response_format"):
        output_type = body["response_format"]["type"]
        yield from common.one_of("response_format.type", output_type, ("text", "json_object"))
        if output_type != "text" and body.get("tools"):
            yield "response_format cannot be combined with tools"
    for where, message in common.numbered("messages", body["messages"]):
        yield from _message(where, message, request)
    turns = common.chat_turns(body["messages"])
    yield from common.pairing(turns)
    yield from common.unique("the call id", common.call_ids(turns))


def _model(request: Request) -> Iterator[str]:
    body = request.body
    is_thinking = common.object_at(body, "thinking").get("type") == "enabled"
    if is_thinking and request.model_is(NO_THINKING):
        yield f"thinking is not supported by {request.model}"
    if body.get("tool_choice") and request.model_is(NO_TOOL_CHOICE):
        yield f"tool_choice is not supported by {request.model}"


def _tools(body: JSON) -> Iterator[str]:
    yield from common.matches("the tool name", tool_names(body), "[A-Za-z_][A-Za-z0-9_]*")
    for where, tool in common.numbered("tools", list_at(body, "tools")):
        yield from common.known_fields(where, tool, ("type", "function"))
        yield from common.known_fields(where, tool["function"], ("name", "description", "parameters"))


def _strict_tools(body: JSON) -> Iterator[str]:
    field_count = 0
    for function in common.chat_functions(body):
        where = f"tool {function['name']}"
        schema = function["parameters"]
        yield from STRICT.violations(where, schema)
        for path, node in schemas.walk(schema, where):
            if schemas.has_type(node, "object") and not node.get("required"):
                yield f"{path}: strict mode needs a required property in every object"
        field_count += schemas.count_properties(schema)
    yield from common.at_most("fields in strict tools", field_count, 200)


def _message(where: str, message: JSON, request: Request) -> Iterator[str]:
    role = message["role"]
    calls = list_at(message, "tool_calls")
    parts = common.blocks(message.get("content") or None)
    yield from common.one_of(f"{where}.role", role, ("system", "user", "assistant", "tool"))
    yield from common.known_fields(where, message, MESSAGE_FIELDS.get(role, ("role", "content")))
    part_types = PART_TYPES.get(role, ("text",))
    for part in parts:
        yield from common.one_of(f"{where}: the type of a {role} message's part", part["type"], part_types)
    if role != "tool" and not calls and all(map(_is_blank_text, parts)):
        yield f"{where}: a message needs content or tool_calls"
    if calls and any(part.get("text") for part in parts):
        yield f"{where}: an assistant message with tool_calls may not hold text"
    if message.get("tool_plan") and request.model_is(NO_TOOL_PLAN):
        yield f"{where}: tool_plan is not supported by {request.model}"
    for call in calls:
        arguments = call["function"]["arguments"]
        if arguments != NO_ARGUMENTS:
            yield from common.text_arguments(where, arguments)


def _is_blank_text(part: JSON) -> bool:
    return part["type"] == "text" and common.is_blank(part["text"])
