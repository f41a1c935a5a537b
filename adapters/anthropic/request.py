"""Builds a request for Anthropic Messages."""

from toolcall._internal.json import JSON, without_none
from toolcall.errors import ProviderError
from toolcall.messages import AIMessage
from toolcall.messages.content import Block
from toolcall.wire import Adapter, ClientTool, Profile, Prompt, WireTool
from toolcall.wire.deferred import deferred_tools

from ..facts import anthropic
from ..facts.common import NEVER_FORCED
from ..facts.wires import AnthropicFacts, anthropic_facts
from .attachments import attachment
from .betas import with_betas
from .client_tools import betas_for, call_fields, read_declaration, toolset_result
from .deferred import functions_to_send, name_unbound_tools, refer_to_added_tools
from .history import AnthropicHistory
from .server_calls import close_abandoned_calls, container_to_resume, drop_lost_references, keep_text_for_programs
from .stream import AnthropicDecoder
from .thinking import thinking_fields, thinks_on_a_budget
from .turns import add_turn

BINDING_BETA = "thinking-binding-controls-2026-08-01"
# The key in `response_metadata` which says that the server was told to drop thinking from an earlier prompt.
_DROPS_UNBOUND = "drops_unbound_thinking"


class AnthropicAdapter(Adapter):
    """`POST /v1/messages`."""

    wire = "anthropic"
    path = "/v1/messages"
    decoder = AnthropicDecoder
    history_format = AnthropicHistory
    profile = Profile(
        max_input_tokens=200_000,
        tool_name="[A-Za-z0-9_-]{1,128}",
        parameter_name=anthropic.PARAMETER_NAME,
        call_id="[A-Za-z0-9_-]{1,64}",
        strict=anthropic.STRICT,
        tool_extras=("cache_control", "defer_loading", "input_examples", "allowed_callers", "eager_input_streaming"),
        provider_tools=r".*_\d{8}|mcp_toolset|tool_search_tool.*",
        structured_output=True,
        media="image/(jpeg|png|gif|webp)|application/pdf",
        media_urls=".*",
        result_media=".*",
        # The API version that the SDK sends refuses temperature, top_p and top_k on every model.
        settings={"max_tokens": "max_tokens", "stop": "stop_sequences", "reasoning_effort": ""},
        defaults={"max_tokens": 32_000},
        reasoning_levels=anthropic.ADAPTIVE_LEVELS,
        while_reasoning=NEVER_FORCED,
        wire=AnthropicFacts(file_ids="file_.*", cache_marks=True, output_must_be_strict=True),
    )

    def client_tool(self, declaration: JSON, profile: Profile) -> ClientTool | None:
        """Describe bash, the editor, memory, a computer or a browser."""
        return read_declaration(declaration)

    def reasoning_is_on(self, options: JSON, profile: Profile) -> bool:
        """Return whether manual thinking is on. Only that kind changes what the model accepts."""
        return thinks_on_a_budget(options, profile, options.get("extra_body") or {})

    def mend(self, prompt: Prompt, error: ProviderError) -> bool:
        """Have the server drop thinking that it refused because the prompt before it has changed."""
        if "bound to a different conversation" not in str(error):
            return False
        if _DROPS_UNBOUND in prompt.metadata:
            return False
        prompt.metadata[_DROPS_UNBOUND] = True
        return True

    def build(self, prompt: Prompt) -> JSON:
        """Return the request body."""
        messages = _messages(prompt)
        deferred = deferred_tools(prompt)
        refer_to_added_tools(messages, deferred)
        system = [_block(block, prompt) for block in prompt.system]
        definitions = [_function_tool(tool) for tool in functions_to_send(deferred)]
        definitions += prompt.tools.provider_tools
        name_unbound_tools(messages, definitions, prompt)
        ttl = prompt.options.get("prompt_cache")
        body = without_none(
            model=prompt.model,
            system=system or None,
            messages=messages,
            tools=definitions or None,
            tool_choice=_tool_choice(prompt),
            **thinking_fields(prompt),
            cache_control={"type": "ephemeral", "ttl": ttl} if ttl else None,
            stream=prompt.stream or None,
        )
        if prompt.output:
            output_config = body.setdefault("output_config", {})
            output_config["format"] = {"type": "json_schema", "schema": prompt.output.parameters}

        replies = [message for message in prompt.messages if isinstance(message, AIMessage)]
        container = container_to_resume(messages, replies)
        if container:
            body["container"] = container
        betas = betas_for(prompt)
        if _has_unbound_thinking(prompt, replies):
            _drop_unbound_thinking(body, prompt)
            betas.append(BINDING_BETA)
        if betas:
            prompt.headers |= with_betas(prompt.options.get("extra_headers", {}), betas)
        return body


def _has_unbound_thinking(prompt: Prompt, replies: list[AIMessage]) -> bool:
    """Return whether this request, or an earlier one of the conversation, was refused for its thinking."""
    if _DROPS_UNBOUND in prompt.metadata:
        return True
    if not anthropic_facts(prompt.profile)["binds"]:
        return False
    return any(_DROPS_UNBOUND in reply.response_metadata for reply in replies)


def _drop_unbound_thinking(body: JSON, prompt: Prompt) -> None:
    # The reply is marked too, so that the rest of this conversation is not refused first.
    prompt.metadata[_DROPS_UNBOUND] = True
    body["thinking"] = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}
    prompt.notes.note("reasoning", "The server drops thinking that is tied to an earlier form of the prompt.")


def _function_tool(tool: WireTool) -> JSON:
    definition = tool.function("input_schema")
    if tool.strict:
        definition["strict"] = True
    return definition | tool.extras


def _tool_choice(prompt: Prompt) -> JSON | None:
    """Return `tool_choice`, which is also where parallel calls are turned off."""
    tools = prompt.tools
    one_at_a_time = tools.parallel is False and tools.choice != "none"
    if not tools.choice and not one_at_a_time:
        return None
    mode = tools.choice or "auto"
    if mode == "named":
        mode = "tool"
    return without_none(type=mode, name=tools.chosen, disable_parallel_tool_use=one_at_a_time or None)


def _messages(prompt: Prompt) -> list[JSON]:
    messages: list[JSON] = []
    for role, blocks in prompt.turns:
        content = _content(blocks, prompt)
        add_turn(messages, role, content)
    drop_lost_references(messages, prompt)
    close_abandoned_calls(messages, prompt)
    keep_text_for_programs(messages, prompt)
    return messages


def _content(blocks: list[Block], prompt: Prompt) -> list[JSON]:
    content = []
    for block in blocks:
        built = _block(block, prompt)
        if built:
            content.append(built)
    return content


def _block(block: Block, prompt: Prompt) -> JSON | None:
    """Return a block in Anthropic's form, or `None` if it has to be left out."""
    native = block.get("native", {})
    match block["type"]:
        case "text":
            return _with_cache_mark({"type": "text", "text": block["text"], **native}, block)
        case "tool_call":
            call = {"type": "tool_use", "id": block["id"], "name": block["name"], "input": block["args"]}
            return call | call_fields(block, prompt)
        case "tool_result":
            return _tool_result(block, prompt)
        case "reasoning" if native.get("type") == "thinking":
            return _thinking(block, prompt)
        case "reasoning" | "native":
            return dict(native)
        case _:
            return _with_cache_mark(attachment(block), block)


def _with_cache_mark(built: JSON, block: Block) -> JSON:
    if "cache_control" in block:
        built["cache_control"] = block["cache_control"]
    return built


def _tool_result(block: Block, prompt: Prompt) -> JSON:
    result = {"type": "tool_result", "tool_use_id": block["id"], "content": _content(block["content"], prompt)}
    if block["is_error"]:
        result["is_error"] = True
    return toolset_result(result, block.get("call", {}), prompt)


def _thinking(block: Block, prompt: Prompt) -> JSON | None:
    native = block["native"]
    if not native.get("signature"):
        prompt.notes.note("reasoning", "Thinking without a signature is left out.")
        return None
    return {**native, "thinking": block["reasoning"]}
