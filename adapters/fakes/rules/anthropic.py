"""What Anthropic Messages refuses."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from toolcall._internal.json import JSON, omit

from ..request import Request
from ..signatures import check_signed, digest, read_signature
from . import anthropic_toolsets, common, deferred, schemas
from .common import Turn, list_at, object_at, words
from .models import claude

FIELDS = words(
    "max_tokens messages model cache_control container diagnostics inference_geo metadata output_config service_tier "
    "speed stop_sequences stream system thinking tool_choice tools user_profile_id workspace_id temperature top_p "
    "top_k anthropic_version anthropic_beta billing_policy compaction context_management fallback_credit_token "
    "fallbacks mcp_servers resumption server_timeout_minutes thread"
)
TOOL_FIELDS = words(
    "name description input_schema type strict cache_control allowed_callers defer_loading eager_input_streaming "
    "input_examples"
)
BLOCK_FIELDS = {
    "text": words("type text cache_control citations"),
    "tool_use": words("type id name input cache_control caller toolset_name"),
    "tool_result": words("type tool_use_id content is_error cache_control toolset_name"),
    "thinking": words("type thinking signature"),
    "redacted_thinking": words("type data"),
}
OTHER_BLOCKS = r"image|document|search_result|container_upload|compaction|fallback|browser_state|tool_\w+|\w+_tool_\w+"
THINKING_BLOCKS = ("thinking", "redacted_thinking")
ASSISTANT_ONLY_BLOCKS = ("tool_use", *THINKING_BLOCKS)
USER_ONLY_BLOCKS = ("tool_result", "image", "document")
BINDING_BETA = "thinking-binding-controls-2026-08-01"

# Patterns for model names.
NO_PREFILL = r"-4-[6-9]|claude-[a-z]+-5"
SYSTEM_TURNS = r"opus-4-[89]|claude-[a-z]+-5"

STRICT = schemas.Strict(
    refused_keywords=("oneOf", "not", *schemas.BOUNDS, "minLength", "maxLength", "maxItems", "uniqueItems", "contains"),
    refused_patterns=rf"{schemas.LOOK_AROUND}|{schemas.BACK_REFERENCE}|\\[bB]",
    formats=(*schemas.FORMATS, "uri"),
    max_min_items=1,
)


class MergedTurn(NamedTuple):
    """The blocks of neighbouring messages that have one role. The server sees them as one turn."""

    role: str
    content: list[JSON]


def tool_names(body: JSON) -> list[str]:
    """Return the names of the tools on offer."""
    return [tool["name"] for tool in list_at(body, "tools") if "name" in tool]


def violations(request: Request) -> Iterator[str]:
    """Yield each reason for which the provider would refuse `request`."""
    body = request.body
    yield from common.required("the request", body, "messages", "max_tokens")
    yield from common.known_fields("the request", body, FIELDS)
    yield from _settings(request)
    yield from _tools(body)
    yield from anthropic_toolsets.declarations(request)
    yield from _strict_schemas(body)
    yield from _tool_choice(request)
    for where, block in common.numbered("system", _system(body)):
        yield from _block(where, block, "system")
    for where, message in common.numbered("messages", body["messages"]):
        yield from _message(where, message)
    turns = merged_turns(body)
    yield from _turn_order(turns, request)
    yield from _pairing(turns)
    yield from anthropic_toolsets.results(_blocks(turns))
    yield from _server_tools(turns, body)
    yield from deferred.on_anthropic(request, _blocks(turns))
    yield from _binding(turns, request)
    yield from _cache_marks(turns, body)


def input_schema(where: str, schema: JSON) -> Iterator[str]:
    """Yield what Claude refuses in any tool's schema, here or on Bedrock."""
    yield from schemas.object_root(where, schema, ("oneOf", "anyOf", "allOf"))
    yield from schemas.valid(where, schema)
    yield from common.matches(f"{where}: the property", schema.get("properties", ()), r"[a-zA-Z0-9_.-]{1,64}")


def merged_turns(body: JSON) -> list[MergedTurn]:
    """Return the history as the server sees it."""
    turns = []
    for role, messages in itertools.groupby(body.get("messages", ()), lambda message: message["role"]):
        content = []
        for message in messages:
            content += common.blocks(message["content"])
        turns.append(MergedTurn(role, content))
    return turns


def prefix_digest(body: JSON, turns: list[MergedTurn]) -> str:
    """Return a digest of what a thinking block is bound to. Cache marks and other thinking may come and go."""
    system = MergedTurn("system", _system(body))
    tools = MergedTurn("tools", deferred.tools_in_prompt(body, _blocks(turns)))
    bound = []
    for turn in [system, tools, *turns]:
        for block in turn.content:
            if block.get("type") not in THINKING_BLOCKS:
                bound.append((turn.role, omit(block, "cache_control")))
    return digest(bound)


def _blocks(turns: list[MergedTurn]) -> list[JSON]:
    return [block for turn in turns for block in turn.content]


def _system(body: JSON) -> list[JSON]:
    return common.blocks(body.get("system") or None)


def _settings(request: Request) -> Iterator[str]:
    body = request.body
    output_limit = 64_000 if request.model_is("-4-5") else 128_000
    yield from common.in_range(body, "max_tokens", 1, output_limit)
    is_old_version = request.headers.get("anthropic-version") == "2023-06-01"
    if not is_old_version:
        yield from common.unsupported(body, *claude.SAMPLING)
    yield from claude.settings(request, body)
    thinking = object_at(body, "thinking")
    if thinking.get("type") == "enabled" and not 1024 <= thinking["budget_tokens"] < body["max_tokens"]:
        yield "thinking.budget_tokens must be at least 1024, and less than max_tokens"


def _client_tools(body: JSON) -> list[JSON]:
    return [tool for tool in list_at(body, "tools") if tool.get("type") in (None, "custom", "function")]


def _tools(body: JSON) -> Iterator[str]:
    if body.get("tools", ()) is None:
        yield "tools must be a list, not null"
    names = tool_names(body)
    yield from common.matches("the tool name", names, r"[a-zA-Z0-9_-]{1,128}")
    yield from common.unique("the tool name", names)
    for tool in _client_tools(body):
        where = f"tool {tool['name']}"
        yield from common.known_fields(where, tool, TOOL_FIELDS)
        yield from input_schema(where, tool["input_schema"])


def _strict_schemas(body: JSON) -> Iterator[str]:
    strict = {}
    for tool in _client_tools(body):
        if tool.get("strict"):
            strict[f"tool {tool['name']}"] = tool["input_schema"]
    yield from common.at_most("strict tools", len(strict), 20)

    output_format = object_at(body, "output_config").get("format")
    if output_format:
        strict["output format"] = output_format["schema"]
    nodes: list[tuple[str, JSON]] = []
    for where, schema in strict.items():
        nodes += schemas.walk(schema, where)
        yield from STRICT.violations(where, schema)
        if schemas.is_recursive(schema):
            yield f"{where}: strict mode does not take recursion"

    unions = 0
    optional = 0
    for path, node in nodes:
        if "anyOf" in node and node.keys() & {"type", "properties"}:
            yield f"{path}: strict mode does not take anyOf beside type or properties"
        if "anyOf" in node or isinstance(node.get("type"), list):
            unions += 1
        optional += len(schemas.optional_properties(node))
    yield from common.at_most("union types in strict schemas", unions, 16)
    yield from common.at_most("optional strict parameters", optional, 24)


def _tool_choice(request: Request) -> Iterator[str]:
    body = request.body
    choice = body.get("tool_choice")
    if not choice:
        return
    if not isinstance(choice, dict):
        yield "tool_choice must be an object"
        return
    kind = choice.get("type")
    yield from common.one_of("tool_choice.type", kind, ("auto", "any", "none", "tool"))
    fields = ["type"]
    if kind != "none":
        fields.append("disable_parallel_tool_use")
    if kind == "tool":
        fields.append("name")
    yield from common.known_fields("tool_choice", choice, fields)
    if kind == "tool":
        yield from common.offered(choice.get("name"), tool_names(body))
    if kind in ("any", "tool"):
        yield from common.need_tools(body, "tool_choice")
        yield from claude.forced_choice(request, body)


def _message(where: str, message: JSON) -> Iterator[str]:
    yield from common.known_fields(where, message, ("role", "content"))
    role = message["role"]
    yield from common.one_of(f"{where}.role", role, ("user", "assistant", "system"))
    yield from common.required(where, message, "content")
    content = common.blocks(message["content"] or None)
    for place, block in common.numbered(f"{where}.content", content):
        yield from _block(place, block, role)


def _block(where: str, block: JSON, role: str) -> Iterator[str]:
    kind = block["type"]
    if kind in BLOCK_FIELDS:
        yield from common.known_fields(where, block, BLOCK_FIELDS[kind])
    else:
        yield from common.matches(f"{where}: the block type", [kind], OTHER_BLOCKS)
    refused_kinds = USER_ONLY_BLOCKS if role == "assistant" else ASSISTANT_ONLY_BLOCKS
    if kind in refused_kinds:
        yield f"{where}: a {kind} block is not allowed in a turn of the {role}"
    match kind:
        case "text" if common.is_blank(block["text"]):
            yield f"{where}: text may not be blank"
        case "text" if role == "user" and block.get("citations"):
            yield f"{where}: citations are not allowed on the user's text"
        case "tool_use":
            yield from common.object_arguments(where, block["input"])
        case "thinking":
            yield from check_signed(where, block.get("signature"), block["thinking"])
        case "tool_result":
            yield from _tool_result(where, block, role)


def _tool_result(where: str, block: JSON, role: str) -> Iterator[str]:
    content = block.get("content")
    parts = common.blocks(content or None)
    if block.get("is_error") and {part["type"] for part in parts} != {"text"}:
        yield f"{where}: an error result must hold text, and only text"
    if not isinstance(content, str):
        for place, part in common.numbered(f"{where}.content", parts):
            yield from _block(place, part, role)


def _turn_order(turns: list[MergedTurn], request: Request) -> Iterator[str]:
    end_of_history = MergedTurn("", [])
    for turn, following in itertools.pairwise([*turns, end_of_history]):
        is_last = not following.role
        if turn.role == "system":
            is_well_placed = is_last or following.role == "assistant"
            if not request.model_is(SYSTEM_TURNS) or not is_well_placed:
                yield "a system message is not allowed here; use the top-level system"
        is_prefill = turn.role == "assistant" and is_last
        if is_prefill and request.model_is(NO_PREFILL) and not _is_paused(turn):
            yield "this model does not support prefill: the last message must be from the user"
        is_result = [block["type"] == "tool_result" for block in turn.content]
        if not common.results_come_first(is_result):
            yield "tool_result blocks must come first in their turn"
        signed_blocks = [block for block in turn.content if read_signature(block.get("signature"))]
        if len(signed_blocks) > 1:  # We sign once per reply.
            yield "thinking blocks of two replies may not be merged into one turn"


def _is_paused(turn: MergedTurn) -> bool:
    return any(block["type"] in ("server_tool_use", "mcp_tool_use") for block in turn.content)


def _pairing(merged: list[MergedTurn]) -> Iterator[str]:
    turns = []
    for turn in merged:
        calls = [block["id"] for block in turn.content if block["type"] == "tool_use"]
        results = [block["tool_use_id"] for block in turn.content if block["type"] == "tool_result"]
        turns.append(Turn(calls, results))
    yield from common.pairing(turns, together=True)
    call_ids = common.call_ids(turns)
    yield from common.matches("the call id", call_ids, "[a-zA-Z0-9_-]+")
    yield from common.unique("the call id", call_ids)


def _server_tools(turns: list[MergedTurn], body: JSON) -> Iterator[str]:
    """The last turn lets the server carry on with what it was running when it made the calls."""
    if len(turns) < 2 or turns[-1].role != "user":
        return
    reply = turns[-2].content
    answer = turns[-1].content
    calls = [block for block in reply if block["type"] == "tool_use"]
    callers = [object_at(call, "caller").get("type", "direct") for call in calls]
    if any(caller.startswith("code_execution") for caller in callers) and not body.get("container"):
        yield "container_id is required when there are pending tool uses generated by code execution with tools."
    from_code = [call["id"] for call, caller in zip(calls, callers, strict=True) if caller != "direct"]
    for result in answer:
        kinds = {part["type"] for part in common.blocks(result.get("content") or None)}
        if result.get("tool_use_id") in from_code and kinds - {"text"}:
            yield "a tool_result that answers a programmatic call must hold only text"
    started = {block["id"] for block in reply if block["type"] == "server_tool_use"}
    ended = {block.get("tool_use_id") for block in reply}
    if calls and started - ended and any(block["type"] != "tool_result" for block in answer):
        yield "only tool_result blocks may follow a turn with an open server_tool_use"


def _binding(turns: list[MergedTurn], request: Request) -> Iterator[str]:
    thinking = object_at(request.body, "thinking")
    binding = object_at(thinking, "block_binding")
    betas = request.headers.get("anthropic-beta", "")
    if binding and request.headers and BINDING_BETA not in betas:
        yield f"thinking.block_binding needs the header anthropic-beta: {BINDING_BETA}"
    if not request.model_is(claude.BINDS_THINKING) or binding.get("prefix_mismatch_behavior") == "drop_block":
        return
    for index, turn in enumerate(turns):
        for position, block in enumerate(turn.content):
            signature = read_signature(block.get("signature"))
            if signature is None or not signature.prefix:
                continue
            turn_so_far = MergedTurn(turn.role, turn.content[:position])
            if signature.prefix != prefix_digest(request.body, [*turns[:index], turn_so_far]):
                yield "invalid signature: a thinking block is bound to a different conversation"


def _cache_marks(turns: list[MergedTurn], body: JSON) -> Iterator[str]:
    places = [body, *_system(body), *list_at(body, "tools")]
    for turn in turns:
        places += turn.content
    marked = [place for place in places if place.get("cache_control")]
    yield from common.at_most("cache_control marks", len(marked), 4)
