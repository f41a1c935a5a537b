"""Cohere's v2 chat."""

from typing import Any

from toolcall._internal.json import JSON, without_none
from toolcall.messages.content import Block
from toolcall.wire import Decoder, Part, Profile, Prompt, Reply, WireTool, failure

from .citations.cohere import cohere_citations
from .citations.fields import as_object
from .facts import cohere
from .facts.wires import ChatFacts
from .finish_reasons import FINISH_REASONS
from .openai_chat import ChatAdapter, chat_call
from .openai_chat.history import ChatHistory

# A higher effort has no budget.
THINKING_BUDGETS = {"minimal": 512, "low": 2048, "medium": 8192}
_TOOL_CHOICES: dict[str | None, str] = {"any": "REQUIRED", "none": "NONE"}


class CohereDecoder(Decoder):
    """Reads a reply, whole or streamed. The tool plan counts as reasoning."""

    def __init__(self, reply: Reply) -> None:
        super().__init__(reply)
        self._calls_by_index: dict[int | None, Part] = {}

    def whole(self, body: JSON) -> None:
        """Read a reply."""
        message = body.get("message")
        if not isinstance(message, dict):
            raise failure(body)
        self.reply.id = body.get("id")
        self._read_plan(message)
        for content in message.get("content") or ():
            self._read_content(content)
        for given in message.get("tool_calls") or ():
            call = self._add_call(given)
            call.closed = True
        self.reply.cited += cohere_citations(message.get("citations"))
        self._read_end(body)

    def event(self, event: JSON) -> None:
        """Read an event."""
        index = event.get("index")
        match event.get("type"):
            case "tool-call-delta":
                arguments = _arguments_of(event["delta"]["message"]["tool_calls"])
                call = self.reply.calls[-1] if index is None else self._calls_by_index[index]
                self.reply.write_arguments(call, arguments)
            case "content-delta" | "content-start":
                self._read_content(event["delta"]["message"].get("content") or {})
            case "tool-plan-delta":
                self._read_plan(event["delta"]["message"])
            case "tool-call-start":
                self._start_call(index, event["delta"]["message"]["tool_calls"])
            case "tool-call-end" if index in self._calls_by_index:
                self._calls_by_index[index].closed = True
            case "citation-start":
                message = as_object(as_object(event.get("delta")).get("message"))
                self.reply.cited += cohere_citations([message.get("citations")])
            case "message-start":
                self.reply.id = event.get("id")
            case "message-end":
                self._read_end(event.get("delta") or {})
                self.reply.ended = True

    def close(self) -> None:
        """Refuse an empty call that has had no `tool-call-end`."""
        self.reply.require_ends()

    def _read_plan(self, message: JSON) -> None:
        plan = message.get("tool_plan")
        if plan:
            part = self.reply.extend("reasoning", plan)
            part.native = part.native or {"type": "tool_plan"}

    def _read_content(self, content: JSON) -> None:
        if content.get("thinking"):
            part = self.reply.extend("reasoning", content["thinking"])
            part.native = {"type": "thinking"}
        elif content.get("text"):
            self.reply.extend("text", content["text"])

    def _start_call(self, index: int | None, given: JSON) -> None:
        call = self._calls_by_index.get(index)
        if call and call.just_began(given.get("id")):
            self.reply.write_arguments(call, _arguments_of(given))
        else:
            self._calls_by_index[index] = self._add_call(given)

    def _add_call(self, given: JSON) -> Part:
        function = given.get("function") or {}
        return self.reply.add_call(given.get("id"), function.get("name"), function.get("arguments"))

    def _read_end(self, end: JSON) -> None:
        if end.get("error"):
            raise failure(end)
        self.reply.stop(end.get("finish_reason"), FINISH_REASONS)

        usage = end.get("usage") or {}
        tokens = usage.get("tokens") or usage.get("billed_units") or {}
        self.reply.count(
            tokens.get("input_tokens"),
            tokens.get("output_tokens"),
            read=usage.get("cached_tokens"),
            reasoning=tokens.get("reasoning_tokens"),
        )


def _arguments_of(call: JSON) -> object:
    function = call.get("function") or {}
    return function.get("arguments")


class CohereHistory(ChatHistory):
    """`messages`, with thinking among the content and a plan beside the calls."""

    has_names = False
    spelling_keys = (*ChatHistory.spelling_keys, "data")

    def read_reply(self, entry: JSON) -> list[Block]:
        """Read the plan, and then the rest."""
        plan = [self.reasoning(entry["tool_plan"], {"type": "tool_plan"})] if entry.get("tool_plan") else []
        return plan + super().read_reply(entry)

    def read_reply_part(self, part: Any) -> Block:
        """Read thinking or text."""
        match part:
            case {"type": "thinking", "thinking": str(thought)}:
                return self.reasoning(thought, {"type": "thinking"})
        return super().read_reply_part(part)

    def write_reasoning(self, block: Block) -> JSON | None:
        """Write a plan in its field."""
        is_plan = block.get("native", {}).get("type") == "tool_plan"
        return {"tool_plan": block["reasoning"]} if is_plan else None

    def write_part(self, block: Block) -> JSON | None:
        """Write thinking, text or an image."""
        if block["type"] == "reasoning":
            return {"type": "thinking", "thinking": block.get("reasoning", "")}
        return super().write_part(block) if block["type"] in ("text", "image") else None


class CohereAdapter(ChatAdapter):
    """`POST /v2/chat`. Its messages are close to those of Chat Completions; its replies are not."""

    wire = "cohere"
    path = "/v2/chat"
    decoder = CohereDecoder
    history_format = CohereHistory
    profile = Profile(
        tool_name="[A-Za-z_][A-Za-z0-9_]{0,63}",
        call_id="[A-Za-z0-9_-]{1,80}",
        tool_choices=("any", "none"),
        parallel_switch=False,
        strict=cohere.STRICT,
        structured_output=True,
        structured_output_with_tools=False,
        settings={
            "temperature": "temperature",
            "max_tokens": "max_tokens",
            "seed": "seed",
            "top_p": "p",
            "top_k": "k",
            "stop": "stop_sequences",
            "reasoning_effort": "",
        },
        wire=ChatFacts(output_must_be_strict=True),
    )

    def build(self, prompt: Prompt) -> JSON:
        """Return the request body."""
        body = super().build(prompt)
        effort = prompt.reasoning_effort
        if effort == "none":
            body["thinking"] = {"type": "disabled"}
        elif effort:
            body["thinking"] = without_none(type="enabled", token_budget=THINKING_BUDGETS.get(effort))
        return body

    def build_tool_fields(self, prompt: Prompt) -> JSON:
        """Return the tools and the choice among them. Strictness is one switch for all."""
        functions = prompt.tools.functions
        definitions = [{"type": "function", "function": tool.function()} for tool in functions]
        is_strict = any(tool.strict for tool in functions)
        return without_none(
            tools=definitions or None,
            tool_choice=_TOOL_CHOICES.get(prompt.tools.choice),
            strict_tools=is_strict or None,
        )

    def build_response_format(self, output: WireTool) -> JSON:
        """Return the `response_format` that holds the answer to a schema."""
        return {"type": "json_object", "json_schema": output.parameters}

    def build_assistant_turn(self, blocks: list[Block], prompt: Prompt) -> list[JSON]:
        """Return a message for the text and another for the calls. Thinking goes in the first."""
        text = "".join(block["text"] for block in blocks if block["type"] == "text")
        calls = [chat_call(block) for block in blocks if block["type"] == "tool_call"]

        messages: list[JSON] = []
        if text:
            messages.append({"role": "assistant", "content": text})
        if calls:
            messages.append({"role": "assistant", "tool_calls": calls})
        if text and calls:
            prompt.notes.note("text_beside_calls", "Text beside calls is sent as a turn of its own before them.")

        content = _thinking_content(blocks, prompt)
        if content:
            if text:
                content.append({"type": "text", "text": text})
            messages[0]["content"] = content
        return messages


def _thinking_content(blocks: list[Block], prompt: Prompt) -> list[JSON]:
    content = []
    for block in blocks:
        if block["type"] != "reasoning":
            continue
        if block["native"].get("type") == "thinking":
            content.append({"type": "thinking", "thinking": block["reasoning"]})
        else:
            prompt.notes.note("reasoning", "The tool plan is left out, as newer models refuse it.")
    return content
