"""Cohere's v2 chat."""

from typing import Any

from toolcall._internal.json import JSON, without_none
from toolcall.errors import ProviderError
from toolcall.messages.content import Block
from toolcall.messages.types import FinishReason
from toolcall.wire import Decoder, Part, Profile, Prompt, Reply, WireTool, failure

from . import strict
from .openai_chat import ChatAdapter, chat_call

FINISH: dict[str, FinishReason] = {
    **dict.fromkeys(("COMPLETE", "STOP_SEQUENCE", "TOOL_CALL"), "stop"),
    "MAX_TOKENS": "length",
    "ERROR_LIMIT": "length",
    "ERROR_TOXIC": "content_filter",
}
THINKING_BUDGETS = {"minimal": 512, "low": 2048, "medium": 8192}


class CohereDecoder(Decoder):
    """Reads a reply. The tool plan counts as reasoning, but newer models refuse to have it back."""

    def __init__(self, reply: Reply) -> None:
        super().__init__(reply)
        self._calls: dict[Any, Part] = {}

    def whole(self, body: JSON) -> None:
        """Read a reply."""
        if not isinstance(message := body.get("message"), dict):
            raise failure(body)
        self.reply.id = body.get("id")
        self._plan(message)
        for content in message.get("content") or ():
            self._content(content)
        for call in message.get("tool_calls") or ():
            self._start(call).closed = True
        self._end(body)

    def event(self, event: JSON) -> None:
        """Read an event."""
        kind, index = event.get("type"), event.get("index")
        if kind == "tool-call-delta":
            arguments = (event["delta"]["message"]["tool_calls"].get("function") or {}).get("arguments")
            self.reply.write_arguments(self.reply.calls[-1] if index is None else self._calls[index], arguments)
        elif kind in ("content-start", "content-delta"):
            self._content(event["delta"]["message"].get("content") or {})
        elif kind == "tool-plan-delta":
            self._plan(event["delta"]["message"])
        elif kind == "tool-call-start":
            given, call = event["delta"]["message"]["tool_calls"], self._calls.get(index)
            if call and call.just_began(given.get("id")):
                self.reply.write_arguments(call, (given.get("function") or {}).get("arguments"))
            else:
                self._calls[index] = self._start(given)
        elif kind == "tool-call-end" and index in self._calls:
            self._calls[index].closed = True
        elif kind == "message-start":
            self.reply.id = event.get("id")
        elif kind == "message-end":
            self._end(event.get("delta") or {})
            self.reply.ended = True

    def close(self) -> None:
        """Every finished call has had its `tool-call-end`."""
        self.reply.require_ends()

    def _plan(self, message: JSON) -> None:
        if plan := message.get("tool_plan"):
            part = self.reply.extend("reasoning", plan)
            part.native = part.native or {"type": "tool_plan"}

    def _content(self, content: JSON) -> None:
        if content.get("thinking"):
            self.reply.extend("reasoning", content["thinking"]).native = {"type": "thinking"}
        elif content.get("text"):
            self.reply.extend("text", content["text"])

    def _start(self, call: JSON) -> Part:
        function = call.get("function") or {}
        return self.reply.add_call(call.get("id"), function.get("name"), function.get("arguments"))

    def _end(self, end: JSON) -> None:
        if end.get("error"):
            raise failure(end)
        if (reason := end.get("finish_reason")) in ("ERROR", "TIMEOUT"):
            raise ProviderError(f"The provider gave up on the reply, with the finish reason {reason!r}.", "server")
        self.reply.stop(reason, FINISH)
        usage = end.get("usage") or {}
        tokens = usage.get("tokens") or usage.get("billed_units") or {}
        given, made = tokens.get("input_tokens"), tokens.get("output_tokens")
        self.reply.count(given, made, read=usage.get("cached_tokens"), reasoning=tokens.get("reasoning_tokens"))


class CohereAdapter(ChatAdapter):
    """`POST /v2/chat`. Its messages are close to those of Chat Completions; its replies are not."""

    wire = "cohere"
    path = "/v2/chat"
    decoder = CohereDecoder  # type: ignore[assignment]
    profile = Profile(
        tool_name="[A-Za-z_][A-Za-z0-9_]{0,63}",
        call_id="[A-Za-z0-9_-]{1,80}",
        tool_choices=("any", "none"),
        parallel_switch=False,
        strict=strict.COHERE,
        structured_output=True,
        structured_output_with_tools=False,
        settings={
            **{name: name for name in ("temperature", "max_tokens", "seed")},
            "top_p": "p",
            "top_k": "k",
            "stop": "stop_sequences",
            "reasoning_effort": "",
        },
        wire={"output_must_be_strict": True},
    )

    def build(self, prompt: Prompt) -> JSON:
        """The request body."""
        body = super().build(prompt)
        if effort := prompt.reasoning_effort:
            switch = "disabled" if effort == "none" else "enabled"
            body["thinking"] = without_none(type=switch, token_budget=THINKING_BUDGETS.get(effort))
        return body

    def _tools(self, prompt: Prompt) -> JSON:
        functions = prompt.tools.functions
        return without_none(
            tools=[{"type": "function", "function": tool.function()} for tool in functions] or None,
            tool_choice={"any": "REQUIRED", "none": "NONE"}.get(prompt.tools.choice or ""),
            strict_tools=any(tool.strict for tool in functions) or None,
        )

    def _format(self, output: WireTool) -> JSON:
        return {"type": "json_object", "json_schema": output.parameters}

    def _assistant(self, blocks: list[Block], prompt: Prompt) -> list[JSON]:
        text = "".join(block["text"] for block in blocks if block["type"] == "text")
        calls = [chat_call(block) for block in blocks if block["type"] == "tool_call"]
        thoughts = [
            b["reasoning"] for b in blocks if b["type"] == "reasoning" and b["native"].get("type") == "thinking"
        ]
        messages: list[JSON] = [{"role": "assistant", "content": text}] if text else []
        if calls:
            messages.append({"role": "assistant", "tool_calls": calls})
        if calls and text:
            prompt.notes.note("text_beside_calls", "Text beside calls is sent as a turn of its own before them.")
        if len(thoughts) < sum(block["type"] == "reasoning" for block in blocks):
            prompt.notes.note("reasoning", "The tool plan is left out, as newer models refuse it.")
        if thoughts:
            thinking = [{"type": "thinking", "thinking": thought} for thought in thoughts]
            messages[0]["content"] = thinking + ([{"type": "text", "text": text}] if text else [])
        return messages
