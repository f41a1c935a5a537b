"""What Mistral refuses. It has the shapes of Chat Completions, with stricter rules."""

import itertools
from collections.abc import Iterator

import jsonschema

from toolcall._internal.json import JSON

from ..request import Request
from . import common, openai_chat, schemas
from .common import list_at, words
from .models.mistral import reasoning_effort

FIELDS = words(
    "model messages temperature top_p max_tokens stream stop random_seed metadata response_format tools tool_choice "
    "presence_penalty frequency_penalty min_tokens repetition_penalty top_k logprobs top_logprobs prompt_logprobs "
    "top_prompt_logprobs n prediction parallel_tool_calls reasoning_effort prompt_mode guardrails prompt_cache_key "
    "service_tier watermarking safe_prompt"
)
MESSAGE_FIELDS = {
    "assistant": words("role content tool_calls prefix"),
    "tool": words("role content tool_call_id name"),
}
PART_TYPES = words("text image_url document_url file reference thinking input_audio")
CALL_ID = "[a-zA-Z0-9]{9}"  # The rule of its strictest models.

tool_names = common.chat_tool_names


def violations(request: Request) -> Iterator[str]:
    """Yield each reason for which the provider would refuse `request`."""
    body = request.body
    yield from common.required("the request", body, "messages")
    yield from common.known_fields("the request", body, FIELDS)
    yield from reasoning_effort(request)
    yield from _tools(body)
    yield from openai_chat.tool_choice(body, ("auto", "any", "required", "none"))
    messages = body["messages"]
    for where, message in common.numbered("messages", messages):
        yield from _message(where, message)
    yield from _role_order(messages)
    turns = common.chat_turns(messages)
    yield from common.pairing(turns)
    yield from common.matches("the call id", common.call_ids(turns), CALL_ID)
    for turn in turns:
        yield from common.unique("the call id", turn.calls)


def _tools(body: JSON) -> Iterator[str]:
    yield from common.matches("the tool name", tool_names(body), common.NAME_64)
    for function in common.chat_functions(body):
        where = f"tool {function['name']}"
        yield from common.known_fields(where, function, ("name", "description", "parameters", "strict"))
        yield from schemas.valid(where, function["parameters"], jsonschema.Draft7Validator)


def _message(where: str, message: JSON) -> Iterator[str]:
    role = message["role"]
    calls = list_at(message, "tool_calls")
    content = message.get("content")
    yield from common.one_of(f"{where}.role", role, ("system", "user", "assistant", "tool"))
    yield from common.known_fields(where, message, MESSAGE_FIELDS.get(role, ("role", "content")))
    if role == "assistant" and not content and not calls:
        yield f"{where}: an assistant message needs content or tool_calls"
    for part in common.blocks(content):
        yield from common.one_of(f"{where}: the type of a part", part["type"], PART_TYPES)
    names = (call["function"]["name"] for call in calls)
    yield from common.matches(f"{where}: the tool name", names, common.NAME_64)
    for call in calls:
        arguments = call["function"]["arguments"]
        if not isinstance(arguments, dict):
            yield from common.text_arguments(where, arguments)


def _role_order(messages: list[JSON]) -> Iterator[str]:
    roles = [message["role"] for message in messages]
    for before, after in itertools.pairwise(roles):
        if after == "system" and before in ("assistant", "tool"):
            yield f"a system message may not follow the role {before!r}"
    if not messages:
        return
    last = messages[-1]
    if last["role"] not in ("user", "tool") and not last.get("prefix"):
        yield "the last message must be from the user or a tool, or an assistant prefix"
