"""How OpenAI Responses replies."""

from collections.abc import Iterator

from toolcall._internal.json import JSON

from ..rules.deferred import added_functions
from ..signatures import sign
from . import openai_chat, openai_kinds
from .reply import CREATED, Reply, pieces

OVERFLOW = openai_chat.OVERFLOW
INCOMPLETE = {"length": "max_output_tokens", "content_filter": "content_filter", "other": "other"}

# An event's type, without the `response.` in front, and its own fields.
Step = tuple[str, JSON]

call_id = openai_chat.call_id
error = openai_chat.error


def whole(reply: Reply) -> JSON:
    """Return the reply as one body."""
    usage = reply.usage
    status = "completed"
    incomplete_details = None
    if reply.finish in INCOMPLETE:
        status = "incomplete"
        incomplete_details = {"reason": INCOMPLETE[reply.finish]}
    return {
        "id": f"resp_{reply.key}",
        "object": "response",
        "created_at": CREATED,
        "model": reply.request.model,
        "status": status,
        "error": None,
        "incomplete_details": incomplete_details,
        "output": _output(reply, status),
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
    """Yield the reply as a stream of events."""
    for number, (kind, fields) in enumerate(_steps(whole(reply))):
        yield {"type": f"response.{kind}", "sequence_number": number, **fields}


def ends(event: JSON) -> bool:
    """Return whether a client may take `event` for the end of the reply."""
    return event["type"] in ("response.completed", "response.incomplete")


def stream_error(status: int, message: str) -> JSON:
    """Return the event for an error inside a stream, nested as the service sends it. The SDK's types have it flat."""
    return {"type": "error", **error(status, message)}


def _output(reply: Reply, last_status: str) -> list[JSON]:
    # The "r" marks an id as one that followed reasoning. `AFTER_REASONING` in the rules reads it.
    id_stem = f"{reply.key}r" if reply.reasoning else reply.key
    items: list[JSON] = []
    if reply.text:
        items.append(
            {
                "type": "message",
                "id": f"msg_{id_stem}0",
                "role": "assistant",
                "content": [{"type": "output_text", "text": reply.text, "annotations": []}],
                "status": "completed",
            }
        )
    for index, call in enumerate(reply.calls):
        items.append(openai_kinds.call_item(call, reply.request.body, f"{id_stem}{index}"))
    added = {tool["name"] for tool in added_functions(reply.request.body)}
    for item in items:
        if item.get("name") in added:
            item["namespace"] = item["name"]
    if items and "status" in items[-1]:
        items[-1]["status"] = last_status
    if reply.reasoning:
        items.insert(0, _reasoning_item(reply))
    return items


def _reasoning_item(reply: Reply) -> JSON:
    return {
        "type": "reasoning",
        "id": f"rs_{reply.key}",
        "summary": [{"type": "summary_text", "text": reply.reasoning}],
        "encrypted_content": sign("openai-responses", reply.reasoning),
    }


def _steps(final: JSON) -> Iterator[Step]:
    opening: JSON = final | {"status": "in_progress", "incomplete_details": None, "output": [], "usage": None}
    yield "created", {"response": opening}
    yield "in_progress", {"response": opening}
    for index, item in enumerate(final["output"]):
        for kind, fields in _item_steps(item):
            yield kind, {"output_index": index, **fields}
    yield final["status"], {"response": final}


def _item_steps(item: JSON) -> Iterator[Step]:
    match item["type"]:
        case "function_call":
            yield "output_item.added", {"item": item | {"arguments": "", "status": "in_progress"}}
            yield from _argument_steps(item)
        case "reasoning":
            yield "output_item.added", {"item": item | {"summary": [], "encrypted_content": None}}
            place = {"item_id": item["id"], "summary_index": 0}
            yield from _text_steps(item["summary"][0], place, "reasoning_summary_part", "reasoning_summary_text")
        case "message":
            yield "output_item.added", {"item": item | {"content": [], "status": "in_progress"}}
            place = {"item_id": item["id"], "content_index": 0, "logprobs": []}
            yield from _text_steps(item["content"][0], place, "content_part", "output_text")
        case _:
            yield from openai_kinds.opening_steps(item)
    yield "output_item.done", {"item": item}


def _argument_steps(item: JSON) -> Iterator[Step]:
    place = {"item_id": item["id"]}
    for piece in pieces(item["arguments"]):
        yield "function_call_arguments.delta", place | {"delta": piece}
    yield "function_call_arguments.done", place | {"name": item["name"], "arguments": item["arguments"]}


def _text_steps(part: JSON, place: JSON, part_event: str, text_event: str) -> Iterator[Step]:
    empty_part = part | {"text": ""}
    yield f"{part_event}.added", place | {"part": empty_part}
    for piece in pieces(part["text"]):
        yield f"{text_event}.delta", place | {"delta": piece}
    yield f"{text_event}.done", place | {"text": part["text"]}
    yield f"{part_event}.done", place | {"part": part}
