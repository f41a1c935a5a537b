"""A scripted message, with everything that a wire needs filled in."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from toolcall._internal.json import JSON, dumps
from toolcall.messages import AIMessage
from toolcall.wire.names import alias

from ..request import Request
from ..signatures import digest

CREATED = 1_767_225_600

_HISTORY_FIELDS = ("messages", "input", "contents")
_CHARACTERS_PER_TOKEN = 4
_PIECE_LENGTH = 8
_MAX_PIECES = 50_000


class Call(NamedTuple):
    """One call, valid or not. `text` is its arguments as the model wrote them."""

    id: str
    name: str
    text: str

    @property
    def value(self) -> JSON | str:
        """The arguments for a wire that carries them parsed: an object, or else the raw text."""
        try:
            value = json.loads(self.text or "{}")
        except (ValueError, RecursionError):
            return self.text
        if isinstance(value, dict):
            return value
        return self.text

    def without_arguments(self) -> "Call":
        """Return the call as a stream first announces it."""
        return self._replace(text="")


class Usage(NamedTuple):
    """Token counts. `input` includes both cache counts, and `output` includes `reasoning`."""

    input: int
    output: int
    cache_read: int = 0
    cache_write: int = 0
    reasoning: int = 0

    @property
    def total(self) -> int:
        """Input and output together."""
        return self.input + self.output

    @property
    def uncached(self) -> int:
        """Input as Anthropic and Bedrock count it."""
        return self.input - self.cache_read - self.cache_write


@dataclass(frozen=True, slots=True)
class Reply:
    """What to say in answer to `request`. Ids are made from `key`."""

    request: Request
    key: str
    reasoning: str
    text: str
    calls: list[Call]
    finish: str
    usage: Usage


def prepare(message: AIMessage, request: Request, offered: list[str], call_id: Callable[[str, str], str]) -> Reply:
    """Fill in ids, finish reason and usage. They depend on the message and the history, never on streaming."""
    history = [request.body.get(field) for field in _HISTORY_FIELDS]
    scripted = _scripted_calls(message)
    key = digest(history, message.reasoning, message.text, scripted)
    calls = []
    for index, call in enumerate(scripted):
        name = _name_on_wire(call.name, offered)
        id_on_wire = call.id or call_id(digest(key, index), name)
        calls.append(Call(id_on_wire, name, call.text))
    default_finish = "tool_calls" if calls else "stop"
    return Reply(
        request=request,
        key=key,
        reasoning=message.reasoning,
        text=message.text,
        calls=calls,
        finish=message.finish_reason or default_finish,
        usage=_given_usage(message) or _estimated_usage(message, calls, dumps(history)),
    )


def pieces(text: str) -> list[str]:
    """Split `text` into deltas of eight characters, or longer ones where that would make over 50,000."""
    length = max(_PIECE_LENGTH, math.ceil(len(text) / _MAX_PIECES))
    return [text[start : start + length] for start in range(0, len(text), length)]


def chat_call(call: Call) -> JSON:
    """Return a call as Chat Completions, Mistral and Cohere write it."""
    function = {"name": call.name, "arguments": call.text}
    return {"id": call.id, "type": "function", "function": function}


def error_name(status: int, names: dict[int, str], *, server: str, client: str) -> str:
    """Return a wire's name for an error: the one in `names`, or else the one for a server's or a client's fault."""
    if status in names:
        return names[status]
    if status >= 500:
        return server
    return client


def _scripted_calls(message: AIMessage) -> list[Call]:
    valid = [Call(call["id"], call["name"], dumps(call["args"])) for call in message.tool_calls]
    invalid = [Call(call["id"], call["name"], call["args"]) for call in message.invalid_tool_calls]
    return valid + invalid


def _name_on_wire(name: str, offered: list[str]) -> str:
    if name not in offered and alias(name) in offered:
        return alias(name)
    return name


def _given_usage(message: AIMessage) -> Usage | None:
    given = message.usage_metadata
    if not given:
        return None
    input_details = given.get("input_token_details", {})
    output_details = given.get("output_token_details", {})
    return Usage(
        input=given["input_tokens"],
        output=given["output_tokens"],
        cache_read=input_details.get("cache_read", 0),
        cache_write=input_details.get("cache_creation", 0),
        reasoning=output_details.get("reasoning", 0),
    )


def _estimated_usage(message: AIMessage, calls: list[Call], prompt: str) -> Usage:
    arguments = "".join(call.text for call in calls)
    output = message.reasoning + message.text + arguments
    return Usage(
        input=len(prompt) // _CHARACTERS_PER_TOKEN,
        output=len(output) // _CHARACTERS_PER_TOKEN + 1,
    )
