"""What OpenAI Responses refuses."""

import itertools
import re
from collections.abc import Iterator

from toolcall._internal.json import JSON

from ..request import Request
from . import common, deferred, openai, openai_kinds
from .common import list_at, words
from .models import gpt

FIELDS = words(
    "access_programs background background_options context_management conversation image include input instructions "
    "max_output_tokens max_tool_calls metadata model moderation parallel_tool_calls previous_response_id prompt "
    "prompt_cache_key prompt_cache_options prompt_cache_retention reasoning safety_identifier service_tier "
    "storage_routing store stream stream_options temperature text tool_choice tools top_logprobs top_p truncation user"
)
ITEM_FIELDS = {
    "message": words("type id role content status phase"),
    "function_call": words("type id call_id name arguments status namespace caller"),
    "function_call_output": words("type id call_id output status name namespace caller"),
    "reasoning": words("type id summary content encrypted_content status"),
}
STORED_HISTORY_FIELDS = ("previous_response_id", "conversation", "prompt")
INPUT_PARTS = ("input_text", "input_image", "input_file", "input_audio")
OUTPUT_PARTS = ("output_text", "refusal")
# The real service remembers which items followed reasoning. Our ids say so themselves.
AFTER_REASONING = re.compile(r"(?:fc|msg|ctc|sh|lsh|apc|cu|mcpr)_(?P<reply_key>[0-9a-f]{40})r\d+")


def tool_names(body: JSON) -> list[str]:
    """Return the names of the functions on offer."""
    return [tool["name"] for tool in _functions(body)]


def violations(request: Request) -> Iterator[str]:
    """Yield each reason for which the provider would refuse `request`."""
    body = request.body
    has_stored_history = any(body.get(key) for key in STORED_HISTORY_FIELDS)
    if not has_stored_history:
        yield from common.required("the request", body, "input")
    if openai.surely_openai(request):
        yield from common.known_fields("the request", body, FIELDS)
        yield from gpt.on_responses(request)
    yield from openai.functions(request, _functions(body))
    yield from common.in_range(body, "temperature", 0, 2)
    match body.get("text"):
        case {"format": {"type": "json_schema"}}:
            yield from openai.output_format(request, body["text"]["format"])
    yield from _tool_choice(body)
    items = _items(body)
    for where, item in common.numbered("input", items):
        yield from _item(where, item, request)
    item_ids = [item["id"] for item in items if item.get("id")]
    yield from common.unique("the item id", item_ids)
    yield from _pairing(items, has_stored_history)
    yield from openai_kinds.pairing(items, has_stored_history)
    yield from openai_kinds.callers(items)
    yield from _reasoning(items, request)
    yield from deferred.on_responses(body)


def _functions(body: JSON) -> list[JSON]:
    up_front = [tool for tool in list_at(body, "tools") if tool["type"] == "function"]
    return up_front + deferred.added_functions(body)


def _in_namespaces(body: JSON) -> list[JSON]:
    namespaces = [tool for tool in list_at(body, "tools") if tool["type"] == "namespace"]
    return [member for namespace in namespaces for member in namespace["tools"]]


def _items(body: JSON) -> list[JSON]:
    """Return the input items. One without a type is a message."""
    if not isinstance(body.get("input"), list):
        return []
    return [{"type": "message", **item} for item in body["input"]]


def _tool_choice(body: JSON) -> Iterator[str]:
    match body.get("tool_choice"):
        case {"type": "function", **choice}:
            yield from common.offered(choice.get("name"), tool_names(body))
        case None | "auto" | "none" | {"type": str()}:
            pass
        case other:
            yield from common.one_of("tool_choice", other, ("auto", "required", "none"))
            yield from common.need_tools(body, "tool_choice")


def _item(where: str, item: JSON, request: Request) -> Iterator[str]:
    kind = item["type"]
    if kind in ITEM_FIELDS and openai.maybe_openai(request):
        yield from common.known_fields(where, item, ITEM_FIELDS[kind])
    yield from openai_kinds.item(where, item)
    match kind:
        case "function_call":
            yield from _function_call(where, item, request)
        case "message":
            yield from common.one_of(f"{where}.role", item["role"], ("system", "developer", "user", "assistant"))
            yield from _content(where, item["content"], item["role"])
        case "function_call_output" | "custom_tool_call_output":
            yield from _content(where, item["output"], item.get("role"))


def _function_call(where: str, item: JSON, request: Request) -> Iterator[str]:
    yield from common.matches("the call id", [item["call_id"]], ".{1,64}")
    yield from common.matches(f"{where}: the tool name", [item["name"]], "[a-zA-Z0-9_-]+")
    in_namespace = [tool["name"] for tool in _in_namespaces(request.body)]
    if item["name"] in in_namespace and item["name"] not in tool_names(request.body):
        yield from common.required(where, item, "namespace")
    if item.get("id") and openai.surely_openai(request):
        yield from common.matches(f"{where}: the item id", [item["id"]], "fc.*")
    if not isinstance(item["arguments"], str):
        yield f"{where}: a call's arguments must be a string"


def _content(where: str, content: str | list[JSON], role: str | None) -> Iterator[str]:
    if isinstance(content, str):
        return
    part_types = OUTPUT_PARTS if role == "assistant" else INPUT_PARTS
    for part in content:
        yield from common.one_of(f"{where}: the type of a part", part["type"], part_types)


def _pairing(items: list[JSON], has_stored_history: bool) -> Iterator[str]:
    waiting = []
    seen = set()
    searches = {item.get("call_id") for item in items if item["type"] == "tool_search_call"}
    for item in items:
        if item["type"] == "function_call":
            waiting.append(item["call_id"])
            seen.add(item["call_id"])
        elif item["type"] == "function_call_output":
            call_id = item["call_id"]
            if call_id in searches:
                continue
            if call_id in waiting:
                waiting.remove(call_id)
            elif call_id in seen or not has_stored_history:
                yield f"the result for {call_id!r} does not answer a call before it"
    for call_id in waiting:
        yield f"the call {call_id!r} has no result"


def _reasoning(items: list[JSON], request: Request) -> Iterator[str]:
    seen = set()
    end_of_input: JSON = {}
    for item, following in itertools.pairwise([*items, end_of_input]):
        item_id = item.get("id") or ""
        seen.add(item_id)
        match = AFTER_REASONING.fullmatch(item_id)
        if match and f"rs_{match['reply_key']}" not in seen:
            yield f"Item {item_id!r} was provided without its required 'reasoning' item"
        if item["type"] == "reasoning" and openai.maybe_openai(request):
            yield from _reasoning_item(item, following, request)


def _reasoning_item(item: JSON, following: JSON, request: Request) -> Iterator[str]:
    item_id = item.get("id") or ""
    if "summary" not in item:
        yield f"Item {item_id!r} of type 'reasoning' needs a summary"
    if not item.get("encrypted_content") and request.body.get("store") is False:
        yield f"Item {item_id!r} not found: with store set to false, reasoning needs its encrypted_content"
    model_item_follows = following.get("id") and following.get("role", "assistant") == "assistant"
    if item_id and not model_item_follows:
        yield f"Item {item_id!r} of type 'reasoning' was provided without its required following item"
