"""Anthropic Messages."""

from contextlib import suppress
from typing import Any

from toolcall._internal.json import JSON, omit, without_none
from toolcall.errors import ProviderError
from toolcall.messages import AIMessage
from toolcall.messages.arguments import parse_arguments
from toolcall.messages.content import Block
from toolcall.messages.types import FinishReason
from toolcall.wire import Adapter, Decoder, Part, Profile, Prompt, Reply, failure

from . import strict

FINISH: dict[str, FinishReason] = {
    **dict.fromkeys(("end_turn", "tool_use", "stop_sequence"), "stop"),
    **dict.fromkeys(("max_tokens", "model_context_window_exceeded"), "length"),
    "refusal": "content_filter",
}
THINKING_BUDGETS = {"minimal": 1024, "low": 2048, "medium": 8192, "high": 16384, "xhigh": 24576, "max": 24576}
BINDING_BETA = "thinking-binding-controls-2026-08-01"
_UNBOUND = "drops_unbound_thinking"
_DELTAS = {
    "text_delta": ("text", "text"),
    "input_json_delta": ("partial_json", "tool_call"),
    "thinking_delta": ("thinking", "reasoning"),
}


class AnthropicDecoder(Decoder):
    """Reads content blocks. Those of provider-side tools are kept whole, to go back unchanged."""

    def __init__(self, reply: Reply) -> None:
        super().__init__(reply)
        self._parts: dict[Any, Part] = {}
        self._inputs: dict[Part, Any] = {}
        self._usage: JSON = {}

    def whole(self, body: JSON) -> None:
        """Read a message."""
        if not isinstance(body.get("content"), list):
            raise failure(body)
        self.reply.id = body.get("id")
        self.reply.metadata |= without_none(model_name=body.get("model"))
        for block in body["content"]:
            part = self._start(block)
            if part in self._inputs:
                self.reply.write_arguments(part, self._inputs.pop(part))
            part.closed = True
        self._progress(body, body.get("usage"))

    def event(self, event: JSON) -> None:
        """Read an event."""
        kind = event.get("type")
        if kind == "content_block_delta":
            delta = event["delta"]
            part, (field, wanted) = self._parts.get(event.get("index")), _DELTAS.get(delta.get("type"), ("", ""))
            if part and field and part.kind in (wanted, "native"):
                self.reply.write(part, delta[field])
            elif wanted == "tool_call" and delta[field]:
                raise ValueError("arguments for a block that is not a call")
            elif field and delta[field]:
                self.reply.extend(wanted, delta[field])
            elif part and not field:
                _add_to_native(part, delta)
        elif kind == "content_block_start":
            block, part = event["content_block"], self._parts.get(event.get("index"))
            if not (part and part.just_began(block.get("id"))):
                self._parts[event.get("index")] = self._start(block)
            elif block.get("input"):
                self._inputs[part] = block["input"]
        elif kind == "content_block_stop" and (part := self._parts.get(event.get("index"))):
            part.closed = True
            if (given := self._inputs.pop(part, None)) and not part.pieces:
                self.reply.write_arguments(part, given)
        elif kind == "message_start":
            if self.reply.parts:
                raise ProviderError("The stream began another message before it finished one.", "incomplete_stream")
            self.whole({**event["message"], "content": event["message"].get("content") or []})
        elif kind == "message_delta":
            self._progress(event.get("delta") or {}, event.get("usage"))
        elif kind == "message_stop":
            self.reply.ended = True

    def close(self) -> None:
        """Put streamed text where a whole reply has it."""
        for part in self.reply.parts:
            if (given := self._inputs.get(part)) and not part.pieces:
                self.reply.write_arguments(part, given)
            if part.kind == "native" and part.pieces and part.native is not None:
                with suppress(ValueError):
                    part.native["input"] = parse_arguments(part.text)
        self.reply.require_ends()
        if self.reply.calls and self.reply.metadata.get("stop_reason") == "schema_enforcement_failed":
            self.reply.calls[-1].cut_off = True  # The server gave up on it, whatever it looks like.

    def _start(self, block: JSON) -> Part:
        kind = block.get("type")
        if kind == "text":
            return self.reply.add(
                "text", block.get("text"), {"citations": [*c]} if (c := block.get("citations")) else None
            )
        if kind in ("thinking", "redacted_thinking"):
            return self.reply.add("reasoning", block.get("thinking"), omit(block, "thinking"))
        if kind != "tool_use":
            return self.reply.add("native", native=dict(block))
        caller = block.get("caller") or {"type": "direct"}
        native = None if caller == {"type": "direct"} else {"caller": caller}
        call = self.reply.add_call(block.get("id"), block.get("name"), native=native)
        self._inputs[call] = block.get("input")  # In a stream, usually a placeholder for the deltas to come.
        return call

    def _progress(self, fields: JSON, usage: JSON | None) -> None:
        self.reply.stop(fields.get("stop_reason"), FINISH)
        self.reply.metadata |= without_none(container=fields.get("container"))
        if fields.get("stop_reason") == "pause_turn":
            self.reply.metadata["paused"] = True
        if usage:
            # Counts only grow, so a later zero is a gateway's filler.
            usage = self._usage = self._usage | {
                k: v or self._usage.get(k, v) for k, v in without_none(**usage).items()
            }
            read, written = usage.get("cache_read_input_tokens"), usage.get("cache_creation_input_tokens")
            given = usage.get("input_tokens", 0) + (read or 0) + (written or 0)
            thinking = usage.get("output_tokens_details", {}).get("thinking_tokens")
            self.reply.count(given, usage.get("output_tokens"), read=read, written=written, reasoning=thinking)


def _add_to_native(part: Part, delta: JSON) -> None:
    if delta.get("type") == "citations_delta":
        part.native = part.native or {"citations": []}
        part.native["citations"].append(delta["citation"])
    elif part.native is not None and (part.kind == "native" or delta.get("type") == "signature_delta"):
        for key, value in omit(delta, "type").items():
            part.native[key] = (part.native.get(key) or "") + value if isinstance(value, str) else value


def thinking_fields(prompt: Prompt) -> JSON:
    """Claude's spelling of `reasoning_effort`, which differs between its generations."""
    effort = prompt.reasoning_effort
    if effort in (None, "none"):
        return {"thinking": {"type": "disabled"}} if effort else {}
    if not prompt.profile.wire.get("thinking_budget"):
        return {"thinking": {"type": "adaptive"}, "output_config": {"effort": "low" if effort == "minimal" else effort}}
    if effort not in THINKING_BUDGETS:
        raise ValueError(f"reasoning_effort is one of none, {', '.join(THINKING_BUDGETS)}; not {effort!r}.")
    ceiling = prompt.options.get("max_tokens") or prompt.profile.defaults["max_tokens"]
    if ceiling <= 1024:
        raise ValueError("This model needs max_tokens above 1024 to reason. Raise it, or leave out reasoning_effort.")
    return {
        "thinking": {"type": "enabled", "budget_tokens": max(1024, min(THINKING_BUDGETS[effort], ceiling * 3 // 4))}
    }


def thinks_on_a_budget(options: JSON, profile: Profile, native: JSON) -> bool:
    """Whether manual thinking is on, which unlike the adaptive kind rules out a forced tool."""
    by_effort = profile.wire.get("thinking_budget") and options.get("reasoning_effort") not in (None, "none")
    return bool(by_effort) or (native.get("thinking") or {}).get("type") == "enabled"


class AnthropicAdapter(Adapter):
    """`POST /v1/messages`."""

    wire = "anthropic"
    path = "/v1/messages"
    decoder = AnthropicDecoder
    profile = Profile(
        max_input_tokens=200_000,
        tool_name="[A-Za-z0-9_-]{1,128}",
        parameter_name="[A-Za-z0-9_.-]{1,64}",
        call_id="[A-Za-z0-9_-]{1,64}",
        strict=strict.ANTHROPIC,
        tool_extras=("cache_control", "defer_loading", "input_examples", "allowed_callers", "eager_input_streaming"),
        provider_tools=r".*_\d{8}|mcp_toolset|tool_search_tool.*",
        structured_output=True,
        media="image/(jpeg|png|gif|webp)|application/pdf",
        media_urls=".*",
        result_media=".*",
        # The API version that the SDK sends refuses temperature, top_p and top_k on every model.
        settings={"max_tokens": "max_tokens", "stop": "stop_sequences", "reasoning_effort": ""},
        defaults={"max_tokens": 32_000},
        while_reasoning={"tool_choices": ("none",)},
        wire={"file_ids": "file_.*", "cache_marks": True, "output_must_be_strict": True},
    )

    def reasoning_is_on(self, options: JSON, profile: Profile) -> bool:
        """Only manual thinking changes what the model accepts."""
        return thinks_on_a_budget(options, profile, options.get("extra_body") or {})

    def mend(self, prompt: Prompt, error: ProviderError) -> bool:
        """Thinking is tied to the prompt before it. If that has changed, have the server drop such blocks."""
        if "bound to a different conversation" not in str(error) or _UNBOUND in prompt.metadata:
            return False
        prompt.metadata[_UNBOUND] = True
        return True

    def build(self, prompt: Prompt) -> JSON:
        """The request body."""
        messages: list[JSON] = []
        for role, blocks in prompt.turns:
            content = [spelt for block in blocks if (spelt := _block(block, prompt))]
            if role == "user" and messages and messages[-1]["role"] == "user":
                messages[-1]["content"] += content
            else:
                messages.append({"role": "assistant" if role == "assistant" else "user", "content": content})
        _close_server_calls(messages, prompt)
        ttl = prompt.options.get("prompt_cache")
        body = without_none(
            model=prompt.model,
            system=[_block(block, prompt) for block in prompt.system] or None,
            messages=messages,
            **_tools(prompt),
            **thinking_fields(prompt),
            cache_control=ttl and {"type": "ephemeral", "ttl": ttl},
            stream=prompt.stream or None,
        )
        if prompt.output:
            body.setdefault("output_config", {})["format"] = {"type": "json_schema", "schema": prompt.output.parameters}
        replies = [message.response_metadata for message in prompt.messages if isinstance(message, AIMessage)]
        if replies and replies[-1].get("paused") and (container := replies[-1].get("container")):
            body["container"] = container["id"]
        if _UNBOUND in prompt.metadata or (prompt.profile.wire.get("binds") and any(_UNBOUND in r for r in replies)):
            # Marked on the reply too, so that the rest of this conversation is not refused first.
            prompt.metadata[_UNBOUND] = True
            body["thinking"] = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}
            betas = prompt.options.get("extra_headers", {}).get("anthropic-beta")
            prompt.headers["anthropic-beta"] = f"{betas},{BINDING_BETA}" if betas else BINDING_BETA
            prompt.notes.note("reasoning", "The server drops thinking that is tied to an earlier form of the prompt.")
        return body


def _close_server_calls(messages: list[JSON], prompt: Prompt) -> None:
    """A paused turn ends on a provider-side call with no result, which is refused unless the turn is resumed."""
    for message in messages[:-1]:
        last = message["content"][-1]
        if last.get("type") in ("server_tool_use", "mcp_tool_use") and all(
            block.get("type") != "tool_use" for block in message["content"]
        ):
            message["content"][-1] = {"type": "text", "text": f"[A call to {last.get('name')} was not finished.]"}
            prompt.notes.note("paused_turn", "The unfinished provider-side call of a paused turn is sent as text.")


def _tools(prompt: Prompt) -> JSON:
    tools = prompt.tools
    functions = [
        t.function("input_schema") | ({"strict": True} if t.strict else {}) | t.extras for t in tools.functions
    ]
    single = tools.parallel is False and tools.choice != "none"
    mode = "tool" if tools.choice == "named" else tools.choice or "auto"
    choice = without_none(type=mode, name=tools.chosen, disable_parallel_tool_use=single or None)
    return {
        "tools": [*functions, *tools.provider_tools] or None,
        "tool_choice": choice if tools.choice or single else None,
    }


def _block(block: Block, prompt: Prompt) -> JSON | None:
    kind, native = block["type"], block.get("native", {})
    cached = {"cache_control": block["cache_control"]} if "cache_control" in block else {}
    if kind == "text":
        return {"type": "text", "text": block["text"], **native, **cached}
    if kind == "tool_call":
        return {"type": "tool_use", "id": block["id"], "name": block["name"], "input": block["args"], **native}
    if kind == "tool_result":
        content = [_block(part, prompt) for part in block["content"]]
        failed = {"is_error": True} if block["is_error"] else {}
        return {"type": "tool_result", "tool_use_id": block["id"], "content": content, **failed}
    if native.get("type") == "thinking":
        if not native.get("signature"):
            prompt.notes.note("reasoning", "Thinking without a signature is left out.")
            return None
        return {**native, "thinking": block["reasoning"]}
    if kind in ("reasoning", "native"):
        return dict(native)
    if "base64" in block:
        source = {"type": "base64", "media_type": block["mime_type"], "data": block["base64"]}
    else:
        source = (
            {"type": "url", "url": block["url"]} if "url" in block else {"type": "file", "file_id": block["file_id"]}
        )
    return {"type": "image" if block["mime_type"].startswith("image/") else "document", "source": source, **cached}
