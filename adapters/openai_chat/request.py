"""Builds a Chat Completions request."""

import re
from typing import ClassVar

from toolcall._internal.json import JSON, without_none
from toolcall.messages.content import Block
from toolcall.tools.declarations import kind_of, name_of
from toolcall.wire import Adapter, ClientTool, Decoder, Profile, Prompt, WireTool
from toolcall.wire.history_format import HistoryFormat

from ..facts import openai
from ..facts.wires import ChatFacts, chat_facts
from .custom_tools import custom_call, nested_declaration
from .formats import (
    chat_attachment,
    chat_call,
    is_all_text,
    joined_text,
    json_schema_format,
    reasoning_fields,
    result_text,
    thinking_chunk,
)
from .history import ChatHistory
from .stream import ChatDecoder


class ChatAdapter(Adapter):
    """`POST /chat/completions`. A wire that is close to it overrides the `build_` methods where it differs."""

    wire = "openai-chat"
    path = "/chat/completions"
    decoder: ClassVar[type[Decoder]] = ChatDecoder
    history_format: ClassVar[type[HistoryFormat]] = ChatHistory
    # The prefix that reaches the same models on Responses.
    responses_prefix: ClassVar[str] = "openai"
    profile = Profile(
        strict=openai.COMPATIBLE_STRICT,
        structured_output=True,
        settings={
            "temperature": "temperature",
            "top_p": "top_p",
            "max_tokens": "max_tokens",
            "stop": "stop",
            "seed": "seed",
            "reasoning_effort": "reasoning_effort",
        },
        wire=ChatFacts(stream_options=True),
        text_tool_calls="report",
    )

    def client_tool(self, declaration: JSON, profile: Profile) -> ClientTool | None:
        """Describe a custom tool, on a host that takes them."""
        if kind_of(declaration) != "custom" or not chat_facts(profile)["custom_tools"]:
            return None
        names = (name_of(declaration),)
        return ClientTool(nested_declaration(declaration), names, free_text=names)

    def facts_at(self, hostname: str) -> JSON:
        """Return the default of a compatible server for `openai-chat:` with a URL that is not OpenAI's."""
        if self.provider.name == openai.CHAT_PROVIDER.name and not re.fullmatch(openai.OWN_HOSTS, hostname):
            return {"text_tool_calls": self.profile.text_tool_calls}
        return {}

    def build(self, prompt: Prompt) -> JSON:
        """Return the request body."""
        facts = chat_facts(prompt.profile)
        if prompt.tools.functions and refuses_tools(prompt.profile, prompt.reasoning_effort):
            raise ValueError(
                f"{prompt.model} refuses tools on Chat Completions while it reasons. "
                f'Use "{self.responses_prefix}:{prompt.model}", or reasoning_effort="none" if the model allows it.'
            )

        body: JSON = {"model": prompt.model, "messages": self._messages(prompt)}
        body |= self.build_tool_fields(prompt)
        if prompt.output:
            body["response_format"] = self.build_response_format(prompt.output)
        if prompt.stream:
            body["stream"] = True
            if facts["stream_options"]:
                body["stream_options"] = {"include_usage": True}
        ttl = prompt.options.get("prompt_cache")
        if ttl and facts["cache_marks"]:
            body["cache_control"] = {"type": "ephemeral", "ttl": ttl}
        body |= _thinking_switch(prompt)
        body.update(facts["body"])
        return body

    def build_tool_fields(self, prompt: Prompt) -> JSON:
        """Return the fields that define the tools and the choice among them."""
        tools = prompt.tools
        definitions = [_function_tool(tool) for tool in tools.functions]
        definitions += tools.provider_tools
        return without_none(
            tools=definitions or None,
            tool_choice=_tool_choice(prompt),
            parallel_tool_calls=tools.parallel,
        )

    def build_response_format(self, output: WireTool) -> JSON:
        """Return the `response_format` that holds the answer to a schema."""
        return {"type": "json_schema", "json_schema": json_schema_format(output)}

    def build_tool_result(self, result: Block) -> JSON:
        """Return the message for one tool result."""
        return {"role": "tool", "tool_call_id": result["id"], "content": result_text(result)}

    def build_assistant_turn(self, blocks: list[Block], prompt: Prompt) -> list[JSON]:
        """Return the messages for one turn of the assistant."""
        message: JSON = {"role": "assistant", "content": None}
        content_chunks = []
        for block in blocks:
            if block["type"] == "text":
                text_so_far = message["content"] or ""
                message["content"] = text_so_far + block["text"]
            elif block["type"] == "tool_call":
                message.setdefault("tool_calls", []).append(custom_call(block) or chat_call(block))
            elif block["type"] == "native":
                content_chunks.append(block["native"])
            elif block["native"].get("field") == "content":
                content_chunks.append(thinking_chunk(block))
            else:
                message |= reasoning_fields(block)

        if content_chunks:
            text = message["content"]
            message["content"] = content_chunks
            if text:
                message["content"].append({"type": "text", "text": text})
        if "tool_calls" in message:
            _add_required_reasoning(message, prompt)
        return [message]

    def build_attachment(self, block: Block) -> JSON:
        """Return the content part for an image, a sound or a file."""
        return chat_attachment(block)

    def _messages(self, prompt: Prompt) -> list[JSON]:
        messages: list[JSON] = []
        if prompt.system:
            messages.append({"role": "system", "content": joined_text(prompt.system)})
        for role, blocks in prompt.turns:
            if role == "tool":
                messages += [self.build_tool_result(result) for result in blocks]
            elif role == "assistant":
                messages += self.build_assistant_turn(blocks, prompt)
            else:
                messages.append({"role": role, "content": self._content(blocks)})
        return messages

    def _content(self, blocks: list[Block]) -> str | list[JSON]:
        if is_all_text(blocks):
            return joined_text(blocks)
        parts = []
        for block in blocks:
            if block["type"] == "text":
                parts.append({"type": "text", "text": block["text"]})
            elif block["type"] == "native":
                parts.append(block["native"])
            else:
                parts.append(self.build_attachment(block))
        return parts


def refuses_tools(profile: Profile, effort: str | None) -> bool:
    """Return whether a model refuses function tools on this wire, in a request with this profile and effort."""
    facts = chat_facts(profile)
    asks_to_reason = effort not in (None, "none")
    return facts["no_tools"] or (facts["no_tools_with_effort"] and asks_to_reason)


def _thinking_switch(prompt: Prompt) -> JSON:
    """Return the fields for `reasoning_effort` on a host that has a switch for reasoning."""
    switch = chat_facts(prompt.profile)["thinking_switch"]
    effort = prompt.reasoning_effort
    if switch is None or effort is None:
        return {}
    if effort == "none":
        return {"thinking": {"type": "disabled"}}
    if switch == "alone":
        return {"thinking": {"type": "enabled"}}
    return {"thinking": {"type": "enabled"}, "reasoning_effort": effort}


def _function_tool(tool: WireTool) -> JSON:
    function = tool.function()
    if tool.strict:
        function["strict"] = True
    return {"type": "function", "function": function}


def _tool_choice(prompt: Prompt) -> str | JSON | None:
    tools = prompt.tools
    if tools.choice == "any":
        return "required"
    if tools.choice == "named":
        kind = "custom" if tools.chosen in tools.declared else "function"
        return {"type": kind, kind: {"name": tools.chosen}}
    return tools.choice


def _add_required_reasoning(message: JSON, prompt: Prompt) -> None:
    field = chat_facts(prompt.profile)["reasoning_required"]
    if field is not None and field not in message:
        message[field] = ""
        prompt.notes.note("reasoning", f"Calls without this provider's reasoning carry an empty {field}.")
