"""Reads a whole Chat Completions reply. A stream's deltas have the same fields, so `stream.py` builds on this."""

from typing import Any, NamedTuple

from toolcall._internal.json import JSON
from toolcall.wire import Decoder, Part, Reply, failure
from toolcall.wire.endings import meaning_of, severity

from ..citations.openai import ChatSources
from ..finish_reasons import FINISH_REASONS
from ..reported_cost import keep_reported_cost
from .custom_tools import CUSTOM_CALL

REASONING_FIELDS = ("reasoning_content", "reasoning")


class WholeCall(NamedTuple):
    """A call in a whole message, as the host wrote it."""

    id: Any
    name: Any
    arguments: Any
    native: JSON | None


class ChatParser(Decoder):
    """Reads `choices[0]` of a completion."""

    def __init__(self, reply: Reply) -> None:
        super().__init__(reply)
        self._reasoning: Part | None = None
        self._reasoning_data: JSON = {}  # What goes back to the host with the reasoning.
        self._text: Part | None = None
        self._sources = ChatSources()
        self._refused = False
        self._calls_before_end = 0  # How many calls had begun at the last end marker.

    def whole(self, body: JSON) -> None:
        """Read a completion."""
        if not body.get("choices"):
            raise failure(body)
        choice = body["choices"][0]
        if choice.get("usage"):
            self._read_usage(choice["usage"])
        self._read_header(body)

        message = _message_of(choice)
        self._read_content(message)
        for given in calls_in(message):
            call = self._add_whole_call(whole_call(given))
            call.closed = True
        self._read_finish(choice)

    def close(self) -> None:
        """Add the citations, and report a refusal, which comes with an ordinary finish reason."""
        self.reply.cited = list(self._sources.citations())
        if self._refused:
            self.reply.finish = "content_filter"

    def _add_whole_call(self, given: WholeCall) -> Part:
        if given.native != CUSTOM_CALL:
            return self.reply.add_call(*given)
        if not takes_free_text(self.reply, given.name) or not isinstance(given.arguments, str):
            return self.reply.add_call(given.id, given.name, given.arguments)
        call = self.reply.add_call(given.id, given.name, native=dict(CUSTOM_CALL))
        self.reply.end_free_text(call, given.arguments)
        return call

    def _read_header(self, body: JSON) -> None:
        if not self.reply.id:
            self.reply.id = body.get("id") or None
        if body.get("model"):
            self.reply.metadata["model_name"] = body["model"]
        self._sources.read_lists(body)
        usage = body.get("usage")
        if not usage:
            groq_fields = body.get("x_groq") or {}
            usage = groq_fields.get("usage")
        if usage:
            self._read_usage(usage)

    def _read_usage(self, usage: JSON) -> None:
        input_tokens = usage.get("prompt_tokens")
        output_tokens = usage.get("completion_tokens")
        input_details = usage.get("prompt_tokens_details") or {}
        output_details = usage.get("completion_tokens_details") or {}
        cached_tokens = usage.get("prompt_cache_hit_tokens", usage.get("cached_tokens"))  # DeepSeek's, or Moonshot's.

        reasoning_tokens = output_details.get("reasoning_tokens")
        if reasoning_tokens:
            # xAI leaves reasoning out of `completion_tokens`, which only the total shows.
            total_if_left_out = (input_tokens or 0) + (output_tokens or 0) + reasoning_tokens
            if usage.get("total_tokens") == total_if_left_out:
                output_tokens = (output_tokens or 0) + reasoning_tokens

        self.reply.count(
            input_tokens,
            output_tokens,
            read=input_details.get("cached_tokens", cached_tokens),
            written=input_details.get("cache_write_tokens"),
            reasoning=reasoning_tokens,
            total=usage.get("total_tokens"),
        )
        keep_reported_cost(self.reply, usage)

    def _read_finish(self, choice: JSON) -> None:
        if choice.get("error"):
            raise failure(choice)
        reason = _finish_reason(choice)
        if not reason:
            return
        self.reply.stop(reason, FINISH_REASONS)
        self.reply.ended = True
        self._calls_before_end = len(self.reply.calls)

    def _read_content(self, message: JSON) -> None:
        """Read everything in a message or a delta except its calls."""
        # This runs for every piece of a stream, so it calls a helper only for a field that is there.
        for field in REASONING_FIELDS:
            thought = message.get(field)
            if thought and isinstance(thought, str):
                self._write_reasoning(thought, field=field)
                break
        for detail in message.get("reasoning_details") or ():
            self._write_reasoning("")
            details = self._reasoning_data.setdefault("reasoning_details", [])
            _add_detail(details, detail)
        if message.get("extra_content"):
            self._write_reasoning("", extra_content=message["extra_content"])

        content = message.get("content") or ()
        if type(content) is str:
            self._write_text(content)
        else:
            for chunk in content:
                self._read_content_chunk(chunk)

        if "annotations" in message or "executed_tools" in message:
            self._sources.read_message(message)

        refusal = message.get("refusal")
        if refusal:
            self._refused = True
            self._write_text(refusal)

    def _read_content_chunk(self, chunk: JSON) -> None:
        """Read one item of a `content` that is a list, as Mistral's is while a model reasons."""
        kind = chunk.get("type")
        if kind == "thinking":
            self._write_reasoning(thinking_text(chunk), field="content")
            if chunk.get("signature") is not None:
                self._reasoning_data["signature"] = chunk["signature"]
        elif kind == "text" and chunk.get("text"):
            self._write_text(chunk["text"])
        elif kind in ("reference", "tool_reference"):
            self._sources.read_reference(chunk, self._text)

    def _write_reasoning(self, text: str, **native: Any) -> None:
        if self._reasoning is None:
            self._reasoning = self.reply.add("reasoning", native=self._reasoning_data)
            self._move_last_part(to=0)
        self.reply.write(self._reasoning, text)
        self._reasoning_data.update(native)

    def _write_text(self, text: str) -> None:
        if self._text is None:
            self._text = self.reply.add("text")
            self._move_last_part(to=0 if self._reasoning is None else 1)
        self.reply.write(self._text, text)

    def _move_last_part(self, to: int) -> None:
        """Keep a stream's parts in the order of a whole reply: reasoning, text, calls."""
        parts = self.reply.parts
        parts.insert(to, parts.pop())


def calls_in(message: JSON) -> list[JSON]:
    """Return the calls of a message or a delta, which may use the older `function_call`."""
    calls: list[JSON] | None = message.get("tool_calls")
    if calls:
        return calls
    function = message.get("function_call")
    if function and any(function.values()):
        return [{"function": function}]
    return []


def whole_call(call: JSON) -> WholeCall:
    """Read a call of a function, or of a custom tool."""
    function = call.get("function") or call.get("custom") or {}
    arguments = function.get("arguments", function.get("input"))
    name = function.get("name") or ""
    native = CUSTOM_CALL if function is call.get("custom") else extra_content(call)
    return WholeCall(call.get("id"), name, arguments, native)


def takes_free_text(reply: Reply, name: str) -> bool:
    """Return whether a custom call's input is free text. That of a tool which was sent as a function is its JSON."""
    return name not in reply.toolset.tools or name in reply.toolset.declared


def extra_content(call: JSON) -> JSON | None:
    """Return the field where Gemini's compatible API keeps a call's thought signature, if the call has it."""
    if call.get("extra_content"):
        return {"extra_content": call["extra_content"]}
    return None


def _finish_reason(choice: JSON) -> str | None:
    """Return a choice's finish reason, or that of the provider behind a gateway if it tells of more trouble."""
    reason: str | None = choice.get("finish_reason")
    if not reason or reason == "null":
        return None
    # Gemini's compatible API writes its own reason after a colon.
    reason, _, native = reason.partition(": ")
    native = choice.get("native_finish_reason") or native
    if not isinstance(native, str) or native.lower() not in FINISH_REASONS:
        return reason

    return max(reason, native, key=lambda word: severity(meaning_of(word, FINISH_REASONS)))


def _message_of(choice: JSON) -> Any:
    if choice.get("finish_reason") is None:
        return choice["message"]
    # A finish reason, such as a content filter's, can explain why there is no message.
    return choice.get("message") or {}


def thinking_text(chunk: JSON) -> str:
    """Return the text of a `thinking` part."""
    thinking = chunk.get("thinking") or ""
    if isinstance(thinking, str):
        return thinking
    return "".join(piece.get("text", "") for piece in thinking)


def _add_detail(details: list[JSON], piece: JSON) -> None:
    """Add to `reasoning_details`. OpenRouter streams each detail in pieces, and wants it back whole."""
    last = details[-1] if details else {}
    if not _continues(last, piece):
        details.append(dict(piece))
        return
    for key, value in piece.items():
        if key in ("text", "summary"):
            last[key] = (last.get(key) or "") + (value or "")
        elif value or key not in last:
            last[key] = value


def _continues(detail: JSON, piece: JSON) -> bool:
    if "data" in piece:  # Encrypted reasoning comes whole.
        return False
    same_type = detail.get("type") == piece.get("type")
    same_index = detail.get("index") == piece.get("index")
    return bool(detail) and same_type and same_index
