"""Models, requests and messages in the terms of OpenTelemetry's GenAI conventions."""

from collections.abc import Mapping, Sequence
from typing import Any

from .._internal.json import JSON, without_none
from ..messages import AIMessage, BaseMessage, ToolMessage
from ..messages.types import all_calls

_PROVIDER_NAMES = {
    "openai-chat": "openai",
    "azure": "azure.ai.openai",
    "azure-chat": "azure.ai.openai",
    "azure-responses": "azure.ai.openai",
    "bedrock": "aws.bedrock",
    "gemini": "gcp.gemini",
    "vertex": "gcp.vertex_ai",
    "mistral": "mistral_ai",
    "xai": "x_ai",
}
_NUMERIC_SETTINGS = ("temperature", "max_tokens", "top_p", "top_k", "seed", "frequency_penalty", "presence_penalty")
_ROLES = {"human": "user", "ai": "assistant"}


def provider_name(model: object) -> str:
    """Return a model's `gen_ai.provider.name`."""
    provider = str(getattr(model, "provider", "custom"))
    return _PROVIDER_NAMES.get(provider, provider)


def request_attributes(model: object, options: JSON, stream: bool) -> JSON:
    """Return the attributes that describe a call to `model`."""
    model_name = getattr(model, "model_name", None) or type(model).__name__
    attributes: JSON = {
        "gen_ai.provider.name": provider_name(model),
        "gen_ai.request.model": str(model_name),
    }
    if stream:
        attributes["gen_ai.request.stream"] = True
    for setting in _NUMERIC_SETTINGS:
        value = options.get(setting)
        if isinstance(value, int | float):
            attributes[f"gen_ai.request.{setting}"] = value
    return attributes


def response_attributes(reply: AIMessage) -> JSON:
    """Return the attributes that describe a reply, without its content."""
    attributes: JSON = {
        "gen_ai.response.id": reply.id,
        "gen_ai.response.model": reply.response_metadata.get("model_name"),
    }
    if reply.finish_reason:
        attributes["gen_ai.response.finish_reasons"] = [reply.finish_reason]
    if reply.usage_metadata:
        attributes |= _usage_attributes(reply.usage_metadata)
    return attributes


def _usage_attributes(usage: Mapping[str, Any]) -> JSON:
    input_details = usage.get("input_token_details", {})
    output_details = usage.get("output_token_details", {})
    return {
        "gen_ai.usage.input_tokens": usage.get("input_tokens", 0),
        "gen_ai.usage.output_tokens": usage.get("output_tokens", 0),
        "gen_ai.usage.cache_read.input_tokens": input_details.get("cache_read"),
        "gen_ai.usage.cache_creation.input_tokens": input_details.get("cache_creation"),
        "gen_ai.usage.reasoning.output_tokens": output_details.get("reasoning"),
    }


def conversation(messages: Sequence[BaseMessage]) -> list[JSON]:
    """Return messages in the format of `gen_ai.input.messages`."""
    return [_entry(message) for message in messages]


def replies(messages: Sequence[AIMessage]) -> list[JSON]:
    """Return replies in the format of `gen_ai.output.messages`."""
    entries = []
    for message in messages:
        entry = _entry(message)
        entry["finish_reason"] = _finish_reason(message)
        entries.append(entry)
    return entries


def _finish_reason(reply: AIMessage) -> str:
    if reply.finish_reason == "tool_calls":
        return "tool_call"
    return reply.finish_reason or "stop"


def _entry(message: BaseMessage) -> JSON:
    role = _ROLES.get(message.type, message.type)
    return {"role": role, "parts": _parts(message)}


def _parts(message: BaseMessage) -> list[JSON]:
    parts: list[JSON] = []
    if isinstance(message, ToolMessage):
        parts.append({"type": "tool_call_response", "id": message.tool_call_id, "response": message.text})
    elif message.text:
        parts.append({"type": "text", "content": message.text})

    # Filters cannot see into media and may not rewrite signed reasoning, so such blocks are only named.
    if not isinstance(message.content, str):
        for block in message.content:
            if block["type"] not in ("text", "tool_call"):
                mime_type = block.get("mime_type")
                parts.append(without_none(type="omitted", kind=block["type"], mime_type=mime_type))

    if isinstance(message, AIMessage):
        for call in all_calls(message):
            parts.append({"type": "tool_call", "id": call["id"], "name": call["name"], "arguments": call["args"]})
    return parts
