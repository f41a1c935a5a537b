"""Anthropic Messages."""

import itertools
from collections.abc import Iterator

from toolcall._internal.json import JSON, omit

from . import _rules as rules
from . import _schemas as schemas
from . import _signatures as signatures
from ._reply import Reply, pieces
from ._rules import Request, Turn

OVERFLOW = "prompt is too long: 1000001 tokens > 1000000 maximum"
FIELDS = (
    "max_tokens messages model cache_control container diagnostics inference_geo metadata output_config service_tier "
    "speed stop_sequences stream system thinking tool_choice tools user_profile_id workspace_id temperature top_p "
    "top_k anthropic_version anthropic_beta billing_policy compaction context_management fallback_credit_token "
    "fallbacks mcp_servers resumption server_timeout_minutes thread"
)
TOOL_FIELDS = (
    "name description input_schema type strict cache_control allowed_callers defer_loading eager_input_streaming "
    "input_examples"
)
BLOCK_FIELDS = {
    "text": "type text cache_control citations",
    "tool_use": "type id name input cache_control caller toolset_name",
    "tool_result": "type tool_use_id content is_error cache_control toolset_name",
    "thinking": "type thinking signature",
    "redacted_thinking": "type data",
}
OTHER_BLOCKS = r"image|document|search_result|container_upload|compaction|fallback|tool_\w+|\w+_tool_\w+"
THINKING = ("thinking", "redacted_thinking")
BINDING_BETA = "thinking-binding-controls-2026-08-01"
NEWEST = r"(opus|sonnet)-5-5|(fable|mythos)-5-[12]"  # These bind thinking to its prefix, and cannot be forced.
NO_SAMPLING = r"opus-4-[7-9]|claude-[a-z]+-5"
NO_PREFILL = r"-4-[6-9]|claude-[a-z]+-5"
SYSTEM_TURNS = r"opus-4-[89]|claude-[a-z]+-5"
STRICT = schemas.Strict(
    keywords=f"oneOf not {schemas.BOUNDS} minLength maxLength maxItems uniqueItems contains",
    patterns=rf"{schemas.LOOK_AROUND}|{schemas.BACK_REFERENCE}|\\[bB]",
    formats=f"{schemas.FORMATS} uri",
    max_min_items=1,
)
FINISH = {
    "stop": "end_turn",
    "tool_calls": "tool_use",
    "length": "max_tokens",
    "content_filter": "refusal",
    "other": "pause_turn",
}
ERRORS = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}


def tool_names(body: JSON) -> list[str]:
    """The names of the tools on offer."""
    return [tool["name"] for tool in body.get("tools") or () if "name" in tool]


def violations(request: Request) -> Iterator[str]:
    """What the provider refuses in `request`."""
    body = request.body
    yield from rules.required("the request", body, "messages max_tokens")
    yield from rules.known_fields("the request", body, FIELDS)
    yield from rules.in_range(body, "max_tokens", 1, 64_000 if request.model_is("-4-5") else 128_000)
    if request.headers.get("anthropic-version") != "2023-06-01" or request.model_is(NO_SAMPLING):
        yield from (f"{key} is not supported" for key in ("temperature", "top_p", "top_k") if key in body)
    thinking = body.get("thinking") or {}
    if thinking.get("type") == "enabled" and not 1024 <= thinking["budget_tokens"] < body["max_tokens"]:
        yield "thinking.budget_tokens must be at least 1024, and less than max_tokens"
    yield from _tools(body)
    if choice := body.get("tool_choice"):
        yield from _tool_choice(choice, request)
    system = rules.blocks(body.get("system") or None)
    for where, block in rules.numbered("system", system):
        yield from _block(where, block, "system")
    yield from _history(request)
    yield from _binding(request)
    marked = [body, *system, *(body.get("tools") or ()), *(b for _, content in _turns(body) for b in content)]
    yield from rules.at_most("cache_control marks", sum(bool(item.get("cache_control")) for item in marked), 4)


def forced_choice(request: Request, thinking: JSON | None) -> Iterator[str]:
    """When Claude cannot be made to call a tool, here or on Bedrock."""
    if (thinking or {}).get("type") == "enabled":
        yield "a forced tool choice is not supported while thinking is enabled"
    if request.model_is(NEWEST):
        yield f"a forced tool choice is not supported by {request.model}"


def input_schema(where: str, schema: JSON) -> Iterator[str]:
    """What Claude refuses in any tool's schema, here or on Bedrock."""
    yield from schemas.object_root(where, schema, "oneOf anyOf allOf")
    yield from schemas.valid(where, schema)
    yield from rules.spelling(f"{where}: the property", schema.get("properties", ()), r"[a-zA-Z0-9_.-]{1,64}")


def _tool_choice(choice: JSON, request: Request) -> Iterator[str]:
    if not isinstance(choice, dict):
        yield "tool_choice must be an object"
        return
    kind = choice.get("type")
    yield from rules.one_of("tool_choice.type", kind, "auto any none tool")
    extra = {"none": "", "tool": "name disable_parallel_tool_use"}.get(str(kind), "disable_parallel_tool_use")
    yield from rules.known_fields("tool_choice", choice, f"type {extra}")
    if kind == "tool":
        yield from rules.offered(choice.get("name"), tool_names(request.body))
    if kind in ("any", "tool"):
        yield from rules.need_tools(request.body, "tool_choice")
        yield from forced_choice(request, request.body.get("thinking"))


def _tools(body: JSON) -> Iterator[str]:
    if body.get("tools", ()) is None:
        yield "tools must be a list, not null"
    yield from rules.spelling("the tool name", tool_names(body), r"[a-zA-Z0-9_-]{1,128}")
    yield from rules.unique("the tool name", tool_names(body))
    strict = {}
    for tool in body.get("tools") or ():
        if tool.get("type") in (None, "custom", "function"):
            where = f"tool {tool['name']}"
            yield from rules.known_fields(where, tool, TOOL_FIELDS)
            yield from input_schema(where, tool["input_schema"])
            if tool.get("strict"):
                strict[where] = tool["input_schema"]
    yield from rules.at_most("strict tools", len(strict), 20)
    if output := (body.get("output_config") or {}).get("format"):
        strict["output format"] = output["schema"]
    nodes = [pair for where, schema in strict.items() for pair in schemas.walk(schema, where)]
    for where, schema in strict.items():
        yield from STRICT.violations(where, schema)
        if schemas.recursive(schema):
            yield f"{where}: strict mode does not take recursion"
    for path, node in nodes:
        if "anyOf" in node and node.keys() & {"type", "properties"}:
            yield f"{path}: strict mode does not take anyOf beside type or properties"
    unions = sum("anyOf" in node or isinstance(node.get("type"), list) for _, node in nodes)
    yield from rules.at_most("union types in strict schemas", unions, 16)
    yield from rules.at_most("optional strict parameters", sum(len(schemas.optional(node)) for _, node in nodes), 24)


def _turns(body: JSON) -> list[tuple[str, list[JSON]]]:
    """The history as the server sees it, with neighbours of one role merged."""
    groups = itertools.groupby(body.get("messages", ()), lambda message: message["role"])
    return [(role, [block for m in group for block in rules.blocks(m["content"])]) for role, group in groups]


def _history(request: Request) -> Iterator[str]:
    for where, message in rules.numbered("messages", request.body["messages"]):
        yield from rules.known_fields(where, message, "role content")
        yield from rules.one_of(f"{where}.role", message["role"], "user assistant system")
        yield from rules.required(where, message, "content")
        for place, block in rules.numbered(f"{where}.content", rules.blocks(message["content"] or None)):
            yield from _block(place, block, message["role"])
    turns = _turns(request.body)
    for (role, content), (following, _) in itertools.pairwise([*turns, ("", [])]):
        if role == "system" and not (request.model_is(SYSTEM_TURNS) and following in ("assistant", "")):
            yield "a system message is not allowed here; use the top-level system"
        if role == "assistant" and not following and request.model_is(NO_PREFILL) and not _paused(content):
            yield "this model does not support prefill: the last message must be from the user"
        is_result = [block["type"] == "tool_result" for block in content]
        if is_result != sorted(is_result, reverse=True):
            yield "tool_result blocks must come first in their turn"
        if sum(bool(signatures.read(block.get("signature"))) for block in content) > 1:  # We sign once per reply.
            yield "thinking blocks of two replies may not be merged into one turn"
    pairs = [
        Turn(
            [b["id"] for b in content if b["type"] == "tool_use"],
            [b["tool_use_id"] for b in content if b["type"] == "tool_result"],
        )
        for _, content in turns
    ]
    yield from rules.pairing(pairs, together=True)
    yield from rules.spelling("the call id", rules.call_ids(pairs), "[a-zA-Z0-9_-]+")
    yield from rules.unique("the call id", rules.call_ids(pairs))


def _paused(content: list[JSON]) -> bool:
    return any(block["type"] in ("server_tool_use", "mcp_tool_use") for block in content)


def _block(where: str, block: JSON, role: str) -> Iterator[str]:
    kind = block["type"]
    if kind in BLOCK_FIELDS:
        yield from rules.known_fields(where, block, BLOCK_FIELDS[kind])
    else:
        yield from rules.spelling(f"{where}: the block type", [kind], OTHER_BLOCKS)
    if kind in (("tool_result", "image", "document") if role == "assistant" else ("tool_use", *THINKING)):
        yield f"{where}: a {kind} block is not allowed in a turn of the {role}"
    if kind == "text" and rules.blank(block["text"]):
        yield f"{where}: text may not be blank"
    elif kind == "text" and role == "user" and block.get("citations"):
        yield f"{where}: citations are not allowed on the user's text"
    elif kind == "tool_use":
        yield from rules.object_arguments(where, block["input"])
    elif kind == "thinking":
        yield from signatures.signed(where, block.get("signature"), block["thinking"])
    elif kind == "tool_result":
        content = rules.blocks(block.get("content") or None)
        if block.get("is_error") and {part["type"] for part in content} != {"text"}:
            yield f"{where}: an error result must hold text, and only text"
        if not isinstance(block.get("content"), str):
            for place, part in rules.numbered(f"{where}.content", content):
                yield from _block(place, part, role)


def _prefix(body: JSON, turns: list[tuple[str, list[JSON]]]) -> str:
    """A digest of what a thinking block is bound to. Cache marks and other thinking may come and go."""
    parts = [("system", rules.blocks(body.get("system") or None)), ("tools", body.get("tools") or []), *turns]
    return signatures.digest(
        [(role, omit(b, "cache_control")) for role, content in parts for b in content if b.get("type") not in THINKING]
    )


def _binding(request: Request) -> Iterator[str]:
    binding = (request.body.get("thinking") or {}).get("block_binding") or {}
    if binding and request.headers and BINDING_BETA not in request.headers.get("anthropic-beta", ""):
        yield f"thinking.block_binding needs the header anthropic-beta: {BINDING_BETA}"
    if not request.model_is(NEWEST) or binding.get("prefix_mismatch_behavior") == "drop_block":
        return
    turns = _turns(request.body)
    for index, (role, content) in enumerate(turns):
        for place, block in enumerate(content):
            ours = signatures.read(block.get("signature"))
            if ours and ours.prefix and ours.prefix != _prefix(request.body, [*turns[:index], (role, content[:place])]):
                yield "invalid signature: a thinking block is bound to a different conversation"


def call_id(key: str, name: str) -> str:
    """An id in this wire's style."""
    return f"toolu_{key[:24]}"


def whole(reply: Reply) -> JSON:
    """The reply as one body."""
    content: list[JSON] = []
    body, usage = reply.request.body, reply.usage
    if reply.reasoning:
        prefix = _prefix(body, _turns(body)) if body and reply.request.model_is(NEWEST) else ""
        signature = signatures.sign("anthropic", reply.reasoning, prefix)
        content.append({"type": "thinking", "thinking": reply.reasoning, "signature": signature})
    if reply.text:
        content.append({"type": "text", "text": reply.text})
    content += [{"type": "tool_use", "id": call.id, "name": call.name, "input": call.value} for call in reply.calls]
    return {
        "id": f"msg_{reply.key[:24]}",
        "type": "message",
        "role": "assistant",
        "model": reply.request.model,
        "content": content,
        "stop_reason": FINISH[reply.finish],
        "stop_sequence": None,
        "usage": {
            "input_tokens": usage.uncached,
            "cache_read_input_tokens": usage.cache_read,
            "cache_creation_input_tokens": usage.cache_write,
            "output_tokens": usage.output,
        },
    }


def events(reply: Reply) -> Iterator[JSON]:
    """The reply as a stream."""
    final, calls = whole(reply), iter(reply.calls)
    opening = {"content": [], "stop_reason": None, "usage": final["usage"] | {"output_tokens": 1}}
    yield {"type": "message_start", "message": final | opening}
    yield {"type": "ping"}
    for index, block in enumerate(final["content"]):
        kind = block["type"]
        if kind == "tool_use":
            empty = block | {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in ["", *pieces(next(calls).text)]]
        else:
            empty = dict.fromkeys(block, "") | {"type": kind}
            deltas = [{"type": f"{kind}_delta", kind: piece} for piece in pieces(block[kind])]
        if kind == "thinking":
            deltas.append({"type": "signature_delta", "signature": block["signature"]})
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    stop = {"stop_reason": final["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": stop, "usage": final["usage"]}
    yield {"type": "message_stop"}


def ends(event: JSON) -> bool:
    """Whether a client may take `event` for the end of the reply."""
    return bool(event["type"] == "message_stop")


def error(status: int, message: str) -> JSON:
    """The body of an HTTP error, which is also the event for an error inside a stream."""
    kind = ERRORS.get(status, "api_error" if status >= 500 else "invalid_request_error")
    return {"type": "error", "error": {"type": kind, "message": message}, "request_id": "req_fake"}


stream_error = error
