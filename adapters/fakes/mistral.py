"""Mistral: the shapes of Chat Completions, with stricter rules."""

import itertools
from collections.abc import Iterator

import jsonschema

from toolcall._internal.json import JSON

from . import _rules as rules
from . import _schemas as schemas
from . import _signatures as signatures
from . import openai_chat as chat
from ._reply import Reply, chat_call, pieces
from ._rules import Request

OVERFLOW = "Prompt contains 262145 tokens, too large for model with 262144 maximum context length"
FIELDS = (
    "model messages temperature top_p max_tokens stream stop random_seed metadata response_format tools tool_choice "
    "presence_penalty frequency_penalty min_tokens repetition_penalty top_k logprobs top_logprobs prompt_logprobs "
    "top_prompt_logprobs n prediction parallel_tool_calls reasoning_effort prompt_mode guardrails prompt_cache_key "
    "service_tier watermarking safe_prompt"
)
MESSAGE_FIELDS = {"assistant": "role content tool_calls prefix", "tool": "role content tool_call_id name"}
PARTS = "text image_url document_url file reference thinking input_audio"
ERRORS = {401: "authentication_error", 404: "invalid_model", 429: "rate_limited"}

tool_names = rules.chat_tool_names
ends = chat.ends


def violations(request: Request) -> Iterator[str]:
    """What the provider refuses in `request`. Call ids are held to the rule of its strictest models."""
    body = request.body
    yield from rules.required("the request", body, "messages")
    yield from rules.known_fields("the request", body, FIELDS)
    yield from rules.spelling("the tool name", tool_names(body), rules.NAME_64)
    for function in rules.chat_functions(body):
        where = f"tool {function['name']}"
        yield from rules.known_fields(where, function, "name description parameters strict")
        yield from schemas.valid(where, function["parameters"], jsonschema.Draft7Validator)
    yield from chat.tool_choice(body, "auto any required none")
    messages = body["messages"]
    for where, message in rules.numbered("messages", messages):
        yield from _message(where, message)
    for before, after in itertools.pairwise(message["role"] for message in messages):
        if after == "system" and before in ("assistant", "tool"):
            yield f"a system message may not follow the role {before!r}"
    if messages and messages[-1]["role"] not in ("user", "tool") and not messages[-1].get("prefix"):
        yield "the last message must be from the user or a tool, or an assistant prefix"
    turns = rules.chat_turns(messages)
    yield from rules.pairing(turns)
    yield from rules.spelling("the call id", rules.call_ids(turns), "[a-zA-Z0-9]{9}")
    for turn in turns:
        yield from rules.unique("the call id", turn.calls)


def _message(where: str, message: JSON) -> Iterator[str]:
    role, calls = message["role"], message.get("tool_calls") or ()
    yield from rules.one_of(f"{where}.role", role, "system user assistant tool")
    yield from rules.known_fields(where, message, MESSAGE_FIELDS.get(role, "role content"))
    if role == "assistant" and not (message.get("content") or calls):
        yield f"{where}: an assistant message needs content or tool_calls"
    for part in rules.blocks(message.get("content")):
        yield from rules.one_of(f"{where}: the type of a part", part["type"], PARTS)
    yield from rules.spelling(f"{where}: the tool name", (call["function"]["name"] for call in calls), rules.NAME_64)
    for call in calls:
        if not isinstance(call["function"]["arguments"], dict):
            yield from rules.text_arguments(where, call["function"]["arguments"])


def call_id(key: str, name: str) -> str:
    """An id in this wire's style."""
    return key[:9]


def whole(reply: Reply) -> JSON:
    """The reply as one body."""
    content: str | list[JSON] = reply.text
    if reply.reasoning:
        content = [_thinking(reply.reasoning) | _signature(reply), *rules.blocks(reply.text or None)]
    calls = [{"index": index, **chat_call(call)} for index, call in enumerate(reply.calls)]
    return chat.completion(reply, {"role": "assistant", "content": content, "tool_calls": calls or None})


def events(reply: Reply) -> Iterator[JSON]:
    """The reply as a stream."""
    yield chat.chunk(reply, {"role": "assistant", "content": ""})
    thoughts = [_thinking(piece) for piece in pieces(reply.reasoning)]
    for thought in thoughts:
        yield chat.chunk(reply, {"content": [thought | _signature(reply) if thought is thoughts[-1] else thought]})
    yield from (chat.chunk(reply, {"content": piece}) for piece in pieces(reply.text))
    for index, call in enumerate(reply.calls):
        yield chat.chunk(reply, {"tool_calls": [{"index": index, **chat_call(call._replace(text=""))}]})
        for piece in pieces(call.text):
            yield chat.chunk(reply, {"tool_calls": [{"index": index, "function": {"name": "", "arguments": piece}}]})
    yield chat.chunk(reply, {"content": ""}, reply.finish) | {"usage": chat.usage(reply)}


def error(status: int, message: str) -> JSON:
    """The body of an HTTP error."""
    kind = ERRORS.get(status, "internal_server_error" if status >= 500 else "invalid_request_error")
    detail = {"detail": [{"type": "extra_forbidden", "loc": ["body"], "msg": message}]} if status == 422 else message
    code = "3051" if message == OVERFLOW else None
    return {"object": "error", "message": detail, "type": kind, "param": None, "code": code}


def stream_error(status: int, message: str) -> JSON:
    """An error inside a stream."""
    return {"error": error(status, message)}


def _thinking(text: str) -> JSON:
    return {"type": "thinking", "thinking": [{"type": "text", "text": text}]}


def _signature(reply: Reply) -> JSON:
    return {"signature": signatures.sign("mistral", reply.reasoning)}
