"""OpenAI Chat Completions, and the many hosts that imitate it."""

from contextlib import suppress
from typing import Any

from toolcall._internal.json import JSON, dumps, omit, without_none
from toolcall.errors import ProviderError
from toolcall.messages.arguments import parse_value
from toolcall.messages.content import Block, as_url
from toolcall.messages.types import FinishReason
from toolcall.wire import Adapter, Decoder, Part, Profile, Prompt, Reply, WireTool, failure
from toolcall.wire.part import NO_ARGUMENTS

from . import strict

FINISH: dict[str, FinishReason] = {
    **dict.fromkeys(("stop", "eos", "eos_token", "end_turn", "stop_sequence", "complete"), "stop"),
    **dict.fromkeys(("tool_calls", "tool_call", "tool_use", "function_call"), "stop"),
    **dict.fromkeys(("length", "model_length", "max_tokens", "max_output_tokens"), "length"),
    "model_context_window_exceeded": "length",
    **dict.fromkeys(("content_filter", "safety", "refusal", "guardrail_intervened"), "content_filter"),
}
_FAILED = ("error", "abort", "insufficient_system_resource")
_REASONING_FIELDS = ("reasoning_content", "reasoning")


def joined_text(blocks: list[Block]) -> str:
    """The text of separate blocks, for a wire that takes one string."""
    return blocks[0]["text"] if len(blocks) == 1 else "\n\n".join(block["text"] for block in blocks)


def chat_call(block: Block) -> JSON:
    """A call in the form that Chat Completions, Mistral and Cohere share."""
    function = {"name": block["name"], "arguments": dumps(block["args"])}
    return {"id": block["id"], "type": "function", "function": function, **block.get("native", {})}


def result_text(result: Block) -> str:
    """A result for a wire that has no flag for errors."""
    text = joined_text(result["content"])
    return f"Error: {text}" if result["is_error"] and not text.startswith("Error") else text


def json_schema_format(output: WireTool) -> JSON:
    """The name, schema and strictness of an answer."""
    return {**output.function("schema"), "strict": output.strict}


class ChatDecoder(Decoder):
    """Reads `choices[0]`, whose message and whose deltas have the same fields."""

    def __init__(self, reply: Reply) -> None:
        super().__init__(reply)
        self._by_index: dict[Any, Part] = {}
        self._announced: set[Part] = set()
        self._thought: Part | None = None
        self._text: Part | None = None
        self._refused = self._is_chat = False
        self._restated: JSON = {}  # The whole message, which some hosts add to their closing chunk.
        self._calls_at_end = 0  # How many had begun at the last end marker.

    def whole(self, body: JSON) -> None:
        """Read a completion."""
        if not body.get("choices"):
            raise failure(body)
        self._header(body)
        choice = body["choices"][0]
        message = choice["message"] if choice.get("finish_reason") is None else choice.get("message") or {}
        self._content(message)
        for call in self._calls(message):
            self.reply.add_call(*_call_fields(call)).closed = True
        self._finish(choice)

    def event(self, event: JSON) -> None:
        """Read a chunk."""
        if not self.reply.id or event.get("usage") or "x_groq" in event:
            self._header(event)
        choices = event.get("choices")
        self._is_chat |= choices is not None
        if not choices and event.get("object") == "error":
            raise failure(event)
        for choice in choices or ():
            if choice.get("index"):
                continue
            if delta := choice.get("delta"):
                if len(delta) > 1 or "tool_calls" not in delta:
                    self._content(delta)
                for fragment in delta.get("tool_calls") or self._calls(delta):
                    self._fragment(fragment)
            elif choice.get("message") and not self.reply.parts:  # A whole reply, sent as one event.
                self.whole(event)
            else:
                self._restated = choice.get("message") or self._restated
            if choice.get("finish_reason") or "error" in choice:
                self._restated = choice.get("message") or self._restated
                self._finish(choice)

    def done(self) -> None:
        """Not every host sends a finish reason, so this ends the reply too, unless it was on another wire."""
        self.reply.ended, self._calls_at_end = self._is_chat, len(self.reply.calls)

    def close(self) -> None:
        """Add what only a restated message has, and refuse an empty call that no end marker followed."""
        late = self.reply.calls[self._calls_at_end :]
        if self._restated:
            self._take_restated(list(map(_call_fields, self._calls(self._restated))))
        for call in late:
            call.cut_off = not call.pieces and not call.closed
        if self._refused:  # It comes with an ordinary finish reason.
            self.reply.finish = "content_filter"

    def _take_restated(self, calls: list[tuple[Any, Any, Any, JSON | None]]) -> None:
        streamed, listed = self.reply.calls.copy(), {call[0] for call in calls} - {""}
        for call_id, name, arguments, native in calls:
            # By id, or else by name and order: the ids may be missing or made anew.
            same = [call for call in streamed if call_id and call.given_id == call_id]
            same = same or [call for call in streamed if call.name == name and call.given_id not in listed]
            if not same:
                self.reply.add_call(call_id, name, arguments, native)
                continue
            streamed.remove(call := same[0])
            if call.bare and call.name == name and arguments not in NO_ARGUMENTS:
                self.reply.rewrite(call, arguments)

    def _header(self, body: JSON) -> None:
        self.reply.id = self.reply.id or body.get("id") or None
        if body.get("model"):
            self.reply.metadata["model_name"] = body["model"]
        if usage := body.get("usage") or (body.get("x_groq") or {}).get("usage"):
            given, made = usage.get("prompt_tokens"), usage.get("completion_tokens")
            cache = usage.get("prompt_tokens_details") or {}
            reasoning = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens")
            if reasoning and usage.get("total_tokens") == (given or 0) + (made or 0) + reasoning:
                made = (made or 0) + reasoning  # xAI counts it apart.
            read = cache.get("cached_tokens", usage.get("prompt_cache_hit_tokens"))
            self.reply.count(given, made, read=read, written=cache.get("cache_write_tokens"), reasoning=reasoning)

    def _finish(self, choice: JSON) -> None:
        reason = choice.get("finish_reason")
        if choice.get("error"):
            raise failure(choice)
        if reason in _FAILED:
            raise ProviderError(f"The provider gave up on the reply, with the finish reason {reason!r}.", "server")
        if "MALFORMED_FUNCTION_CALL" in f"{reason} {choice.get('native_finish_reason')}":
            raise ProviderError("The provider rejected its model's tool call.", "malformed_tool_call")
        if reason and reason != "null" and self.reply.finish not in ("length", "content_filter"):
            self.reply.stop(reason, {reason: FINISH.get(reason.lower(), "other")})
            self.reply.ended, self._calls_at_end = True, len(self.reply.calls)

    def _content(self, message: JSON) -> None:
        for field in _REASONING_FIELDS:
            if (thought := message.get(field)) and isinstance(thought, str):
                self._think(thought)["field"] = field
                break
        for detail in message.get("reasoning_details") or ():
            _add_detail(self._think("").setdefault("reasoning_details", []), detail)
        if extra := _extra_content(message):
            self._think("").update(extra)
        content = message.get("content") or ()
        if type(content) is str:
            self._say(content)
            content = ()
        for chunk in content:
            if chunk.get("type") == "thinking":
                pieces = chunk.get("thinking") or ""
                thought = pieces if isinstance(pieces, str) else "".join(piece.get("text", "") for piece in pieces)
                self._think(thought).update(without_none(field="content", signature=chunk.get("signature")))
            elif chunk.get("type") == "text" and chunk.get("text"):
                self._say(chunk["text"])
        if refusal := message.get("refusal"):
            self._refused = True
            self._say(refusal)

    def _say(self, text: str) -> None:
        if self._text is None:
            self._text = self.reply.add("text")
            self.reply.parts.insert(self._thought is not None, self.reply.parts.pop())  # Where a whole reply has it.
        self.reply.write(self._text, text)

    def _think(self, text: str) -> JSON:
        if self._thought is None:
            self._thought = self.reply.add("reasoning", native={})
            self.reply.parts.insert(0, self.reply.parts.pop())  # Where a whole reply has it.
        self.reply.write(self._thought, text)
        return self._thought.native  # type: ignore[return-value]

    def _calls(self, message: JSON) -> list[JSON]:
        legacy = message.get("function_call")
        return message.get("tool_calls") or ([{"function": legacy}] if legacy and any(legacy.values()) else [])

    def _fragment(self, fragment: JSON) -> None:
        function = fragment.get("function") or {}
        index, call_id, name, arguments = (
            fragment.get("index"),
            fragment.get("id"),
            function.get("name"),
            function.get("arguments"),
        )
        call = self._by_index.get(index)
        if call is None or call_id or name or self._announced:
            call = self._route(index, None if call_id == "null" else call_id, name, arguments)
            if call is None:
                return
            self._by_index[index] = self._by_index[None] = call
        if "extra_content" in fragment:
            call.native = _extra_content(fragment) or call.native
        self.reply.write_arguments(call, arguments)

    def _route(self, index: Any, call_id: str | None, name: str | None, arguments: Any) -> Part | None:
        """The call that a fragment belongs to. Hosts reuse indexes, restate ids and names, or leave them out."""
        reply, call = self.reply, self._by_index.get(index)
        if call_id and (call is None or call.given_id != call_id):
            same_id = next((known for known in reversed(reply.calls) if known.given_id == call_id), None)
            if same_id is not None and (call is not None or not name):
                call = same_id
            elif call is not None and name and call.name and (call.given_id or call.pieces):
                call = None
        if call is None:
            return reply.add_call(call_id, name) if call_id or name or arguments else None
        if call_id and call_id == call.given_id and name in (call.name, None, "") and _restates(call, arguments):
            return None
        if name and call.name and name != call.name:
            if call.pieces or call_id or not call.given_id:
                return reply.add_call(call_id, name)
            name = name if name.startswith(call.name) else call.name + name  # The name itself came in pieces.
        elif name and call.name and (index is None or not (call_id or call.given_id)) and _is_whole(call):
            self._announced.add(call)  # Either restated or a second call of one tool: the next arguments will tell.
        if arguments and call in self._announced:
            self._announced.remove(call)
            if not isinstance(arguments, str) or arguments.lstrip().startswith("{"):
                if call.given_id and _restates(call, arguments):
                    return None
                return reply.add_call(call_id, call.name)
        if (call_id and not call.given_id) or (name and name != call.name):
            reply.identify(call, call_id, name)
        return call


def _call_fields(call: JSON) -> tuple[Any, Any, Any, JSON | None]:
    """The id, name, arguments and native data of a whole call."""
    function = call.get("function") or call.get("custom") or {}
    arguments = function.get("arguments", function.get("input"))
    return call.get("id"), function.get("name") or "", arguments, _extra_content(call)


def _is_whole(call: Part) -> bool:
    if call.pieces and call.pieces[-1].rstrip().endswith("}"):
        with suppress(ValueError):
            return isinstance(parse_value(call.text), dict)
    return False


def _restates(call: Part, arguments: Any) -> bool:
    """Whether these are a finished call's arguments over again, as some hosts send in their closing chunk."""
    return isinstance(arguments, str) and len(arguments) == call.size and arguments == call.text and _is_whole(call)


def _extra_content(holder: JSON) -> JSON | None:
    """Where Gemini's imitation keeps its thought signatures."""
    return {"extra_content": holder["extra_content"]} if holder.get("extra_content") else None


def _add_detail(details: list[JSON], detail: JSON) -> None:
    """OpenRouter streams each reasoning detail in pieces, and wants it back whole."""
    last = details[-1] if details else {}
    if "data" in detail or any(last.get(key) != detail.get(key) for key in ("type", "index")) or not last:
        details.append(dict(detail))
        return
    for key, value in detail.items():
        last[key] = (
            (last.get(key) or "") + (value or "") if key in ("text", "summary") else value or last.get(key, value)
        )


class ChatAdapter(Adapter):
    """`POST /chat/completions`."""

    wire = "openai-chat"
    path = "/chat/completions"
    decoder = ChatDecoder
    profile = Profile(
        strict=strict.OPENAI_LIKE,
        structured_output=True,
        settings={name: name for name in ("temperature", "top_p", "max_tokens", "stop", "seed", "reasoning_effort")},
        wire={"stream_options": True},
    )

    def build(self, prompt: Prompt) -> JSON:
        """The request body."""
        if prompt.tools.functions and prompt.profile.wire.get("no_tools"):
            raise ValueError(
                f"{prompt.model} refuses tools on Chat Completions while it reasons. "
                f'Use "openai:{prompt.model}", or reasoning_effort="none" if the model allows it.'
            )
        messages = [{"role": "system", "content": joined_text(prompt.system)}] if prompt.system else []
        for role, blocks in prompt.turns:
            if role == "tool":
                messages += [self._result(result) for result in blocks]
            elif role == "assistant":
                messages += self._assistant(blocks, prompt)
            else:
                messages.append({"role": role, "content": self._content(blocks)})
        body: JSON = {"model": prompt.model, "messages": messages, **self._tools(prompt)}
        if prompt.output:
            body["response_format"] = self._format(prompt.output)
        if prompt.stream:
            body["stream"] = True
            if prompt.profile.wire.get("stream_options"):
                body["stream_options"] = {"include_usage": True}
        if (ttl := prompt.options.get("prompt_cache")) and prompt.profile.wire.get("cache_marks"):
            body["cache_control"] = {"type": "ephemeral", "ttl": ttl}
        return body | dict(prompt.profile.wire.get("body", ()))

    def _tools(self, prompt: Prompt) -> JSON:
        tools = prompt.tools
        functions = [
            {"type": "function", "function": {**tool.function(), "strict": True} if tool.strict else tool.function()}
            for tool in tools.functions
        ]
        choices = {"any": "required", "named": {"type": "function", "function": {"name": tools.chosen}}}
        return without_none(
            tools=[*functions, *tools.provider_tools] or None,
            tool_choice=choices.get(tools.choice or "", tools.choice),
            parallel_tool_calls=tools.parallel,
        )

    def _format(self, output: WireTool) -> JSON:
        return {"type": "json_schema", "json_schema": json_schema_format(output)}

    def _result(self, result: Block) -> JSON:
        return {"role": "tool", "tool_call_id": result["id"], "content": result_text(result)}

    def _assistant(self, blocks: list[Block], prompt: Prompt) -> list[JSON]:
        message: JSON = {"role": "assistant", "content": None}
        thinking = []
        for block in blocks:
            if block["type"] == "text":
                message["content"] = (message["content"] or "") + block["text"]
            elif block["type"] == "tool_call":
                message.setdefault("tool_calls", []).append(chat_call(block))
            elif (field := (native := block["native"]).get("field")) == "content":
                thought = [{"type": "text", "text": block["reasoning"]}]
                thinking.append({"type": "thinking", "thinking": thought, **omit(native, "field")})
            else:
                message |= omit(native, "field") | ({field: block["reasoning"]} if field else {})
        if thinking:
            message["content"] = thinking + (
                [{"type": "text", "text": message["content"]}] if message["content"] else []
            )
        if "tool_calls" in message and (field := prompt.profile.wire.get("reasoning_required")) not in (None, *message):
            message[field] = ""
            prompt.notes.note("reasoning", f"Calls without this provider's reasoning carry an empty {field}.")
        return [message]

    def _content(self, blocks: list[Block]) -> Any:
        if len(blocks) == 1 and blocks[0]["type"] == "text":
            return blocks[0]["text"]
        if all(block["type"] == "text" for block in blocks):
            return joined_text(blocks)
        return [{"type": "text", "text": b["text"]} if b["type"] == "text" else self._media(b) for b in blocks]

    def _media(self, block: Block) -> JSON:
        kind, _, subtype = block["mime_type"].partition("/")
        if "file_id" in block:
            return {"type": "file", "file": {"file_id": block["file_id"]}}
        if kind == "image":
            return {"type": "image_url", "image_url": without_none(url=as_url(block), detail=block.get("detail"))}
        if kind == "audio":
            extension = "wav" if "wav" in subtype else "mp3"
            return {"type": "input_audio", "input_audio": {"data": block["base64"], "format": extension}}
        return {"type": "file", "file": {"filename": block.get("filename", "file.pdf"), "file_data": as_url(block)}}
