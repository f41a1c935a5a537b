"""OpenAI Responses."""

import re
from collections.abc import Iterator

from toolcall._internal.json import JSON

from . import _openai as openai
from . import _rules as rules
from . import _signatures as signatures
from ._reply import CREATED, Reply, pieces
from ._rules import Request

OVERFLOW = openai.OVERFLOW
FIELDS = (
    "access_programs background background_options context_management conversation image include input instructions "
    "max_output_tokens max_tool_calls metadata model moderation parallel_tool_calls previous_response_id prompt "
    "prompt_cache_key prompt_cache_options prompt_cache_retention reasoning safety_identifier service_tier "
    "storage_routing store stream stream_options temperature text tool_choice tools top_logprobs top_p truncation user"
)
ITEM_FIELDS = {
    "message": "type id role content status phase",
    "function_call": "type id call_id name arguments status namespace caller",
    "function_call_output": "type id call_id output status name namespace caller",
    "reasoning": "type id summary content encrypted_content status",
}
INCOMPLETE = {"length": "max_output_tokens", "content_filter": "content_filter", "other": "other"}
# The real service remembers which items followed reasoning. Our ids say so themselves.
AFTER_REASONING = re.compile(r"(?:fc|msg)_([0-9a-f]{40})r\d+")

error = openai.error


def tool_names(body: JSON) -> list[str]:
    """The names of the functions on offer."""
    return [tool["name"] for tool in _functions(body)]


def violations(request: Request) -> Iterator[str]:
    """What the provider refuses in `request`."""
    body = request.body
    stateful = any(body.get(key) for key in ("previous_response_id", "conversation", "prompt"))
    if not stateful:
        yield from rules.required("the request", body, "input")
    if openai.surely_openai(request):
        yield from rules.known_fields("the request", body, FIELDS)
    yield from openai.functions(request, _functions(body))
    yield from openai.sampling(request, (body.get("reasoning") or {}).get("effort"))
    match body.get("text"):
        case {"format": {"type": "json_schema"}}:
            yield from openai.output_format(request, body["text"]["format"])
    match body.get("tool_choice"):
        case {"type": "function", **choice}:
            yield from rules.offered(choice.get("name"), tool_names(body))
        case None | "auto" | "none" | {"type": str()}:
            pass
        case other:
            yield from rules.one_of("tool_choice", other, "auto required none")
            yield from rules.need_tools(body, "tool_choice")
    items = [{"type": "message", **item} for item in body["input"]] if isinstance(body.get("input"), list) else []
    for where, item in rules.numbered("input", items):
        yield from _item(where, item, request)
    yield from rules.unique("the item id", (item["id"] for item in items if item.get("id")))
    yield from _pairing(items, stateful)
    yield from _reasoning(items, request)


def _functions(body: JSON) -> list[JSON]:
    return [tool for tool in body.get("tools") or () if tool["type"] == "function"]


def _item(where: str, item: JSON, request: Request) -> Iterator[str]:
    kind = item["type"]
    if kind in ITEM_FIELDS and openai.maybe_openai(request):
        yield from rules.known_fields(where, item, ITEM_FIELDS[kind])
    if kind == "function_call":
        yield from rules.spelling("the call id", [item["call_id"]], ".{1,64}")
        yield from rules.spelling(f"{where}: the tool name", [item["name"]], "[a-zA-Z0-9_-]+")
        if item.get("id") and openai.surely_openai(request):
            yield from rules.spelling(f"{where}: the item id", [item["id"]], "fc.*")
        if not isinstance(item["arguments"], str):
            yield f"{where}: a call's arguments must be a string"
    elif kind in ("message", "function_call_output"):
        if kind == "message":
            yield from rules.one_of(f"{where}.role", item["role"], "system developer user assistant")
        content = item["content" if kind == "message" else "output"]
        said = item.get("role") == "assistant"
        allowed = "output_text refusal" if said else "input_text input_image input_file input_audio"
        for part in () if isinstance(content, str) else content:
            yield from rules.one_of(f"{where}: the type of a part", part["type"], allowed)


def _pairing(items: list[JSON], stateful: bool) -> Iterator[str]:
    waiting, seen = [], set()
    searches = {item.get("call_id") for item in items if item["type"] == "tool_search_call"}
    for item in items:
        if item["type"] == "function_call":
            waiting.append(item["call_id"])
            seen.add(item["call_id"])
        elif item["type"] == "function_call_output" and item["call_id"] not in searches:
            if item["call_id"] in waiting:
                waiting.remove(item["call_id"])
            elif item["call_id"] in seen or not stateful:
                yield f"the result for {item['call_id']!r} does not answer a call before it"
    yield from (f"the call {call!r} has no result" for call in waiting)


def _reasoning(items: list[JSON], request: Request) -> Iterator[str]:
    seen = set()
    for item, following in zip(items, [*items[1:], {}], strict=False):
        name = item.get("id") or ""
        seen.add(name)
        if (after := AFTER_REASONING.fullmatch(name)) and f"rs_{after[1]}" not in seen:
            yield f"Item {name!r} was provided without its required 'reasoning' item"
        if item["type"] != "reasoning" or not openai.maybe_openai(request):
            continue
        if "summary" not in item:
            yield f"Item {name!r} of type 'reasoning' needs a summary"
        if not item.get("encrypted_content") and request.body.get("store") is False:
            yield f"Item {name!r} not found: with store set to false, reasoning needs its encrypted_content"
        if name and (not following.get("id") or following.get("role", "assistant") != "assistant"):
            yield f"Item {name!r} of type 'reasoning' was provided without its required following item"


def call_id(key: str, name: str) -> str:
    """An id in this wire's style."""
    return f"call_{key[:24]}"


def whole(reply: Reply) -> JSON:
    """The reply as one body."""
    usage, reason = reply.usage, INCOMPLETE.get(reply.finish)
    return {
        "id": f"resp_{reply.key}",
        "object": "response",
        "created_at": CREATED,
        "model": reply.request.model,
        "status": "incomplete" if reason else "completed",
        "error": None,
        "incomplete_details": {"reason": reason} if reason else None,
        "output": _output(reply),
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": usage.input,
            "output_tokens": usage.output,
            "total_tokens": usage.total,
            "input_tokens_details": {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write},
            "output_tokens_details": {"reasoning_tokens": usage.reasoning},
        },
    }


def events(reply: Reply) -> Iterator[JSON]:
    """The reply as a stream."""
    final = whole(reply)
    opening: JSON = final | {"status": "in_progress", "incomplete_details": None, "output": [], "usage": None}
    steps: list[tuple[str, JSON]] = [("created", {"response": opening}), ("in_progress", {"response": opening})]
    for index, item in enumerate(final["output"]):
        steps += [(kind, {"output_index": index, **fields}) for kind, fields in _item_steps(item)]
    steps.append((final["status"], {"response": final}))
    for number, (kind, fields) in enumerate(steps):
        yield {"type": f"response.{kind}", "sequence_number": number, **fields}


def ends(event: JSON) -> bool:
    """Whether a client may take `event` for the end of the reply."""
    return event["type"] in ("response.completed", "response.incomplete")


def stream_error(status: int, message: str) -> JSON:
    """An error inside a stream, nested as the service sends it. The SDK's types have it flat."""
    return {"type": "error", **error(status, message)}


def _output(reply: Reply) -> list[JSON]:
    items: list[JSON] = []
    stem = reply.key + ("r" if reply.reasoning else "")
    if reply.reasoning:
        sealed = signatures.sign("openai-responses", reply.reasoning)
        summary = [{"type": "summary_text", "text": reply.reasoning}]
        items.append({"type": "reasoning", "id": f"rs_{reply.key}", "summary": summary, "encrypted_content": sealed})
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        items.append({"type": "message", "id": f"msg_{stem}0", "role": "assistant", "content": content})
    for index, call in enumerate(reply.calls):
        fields = {"call_id": call.id, "name": call.name, "arguments": call.text}
        items.append({"type": "function_call", "id": f"fc_{stem}{index}", **fields})
    for item in items[bool(reply.reasoning) :]:
        item["status"] = "incomplete" if item is items[-1] and reply.finish in INCOMPLETE else "completed"
    return items


def _item_steps(item: JSON) -> Iterator[tuple[str, JSON]]:
    at: JSON = {"item_id": item["id"]}
    empty: JSON
    if item["type"] == "function_call":
        yield "output_item.added", {"item": item | {"arguments": "", "status": "in_progress"}}
        yield from (("function_call_arguments.delta", at | {"delta": piece}) for piece in pieces(item["arguments"]))
        yield "function_call_arguments.done", at | {"name": item["name"], "arguments": item["arguments"]}
    else:
        if item["type"] == "reasoning":
            part, part_event, text_event = item["summary"][0], "reasoning_summary_part", "reasoning_summary_text"
            at["summary_index"], empty = 0, item | {"summary": [], "encrypted_content": None}
        else:
            part, part_event, text_event = item["content"][0], "content_part", "output_text"
            at, empty = at | {"content_index": 0, "logprobs": []}, item | {"content": [], "status": "in_progress"}
        yield "output_item.added", {"item": empty}
        yield f"{part_event}.added", at | {"part": part | {"text": ""}}
        yield from ((f"{text_event}.delta", at | {"delta": piece}) for piece in pieces(part["text"]))
        yield f"{text_event}.done", at | {"text": part["text"]}
        yield f"{part_event}.done", at | {"part": part}
    yield "output_item.done", {"item": item}
