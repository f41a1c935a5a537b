"""A scripted message, with everything that a wire needs filled in."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from toolcall._internal.json import JSON, dumps
from toolcall.messages import AIMessage
from toolcall.wire.names import alias

from ._rules import Request
from ._signatures import digest

CREATED = 1_767_225_600


class Call(NamedTuple):
    """One call, valid or not. `text` is its arguments as the model wrote them."""

    id: str
    name: str
    text: str

    @property
    def value(self) -> Any:
        """The arguments for a wire that carries them parsed: an object, or else the raw text."""
        try:
            value = json.loads(self.text or "{}")
        except (ValueError, RecursionError):
            return self.text
        return value if isinstance(value, dict) else self.text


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
    history = [request.body.get(key) for key in ("messages", "input", "contents")]
    scripted = [Call(call["id"], call["name"], dumps(call["args"])) for call in message.tool_calls]
    scripted += [Call(call["id"], call["name"], call["args"]) for call in message.invalid_tool_calls]
    key = digest(history, message.reasoning, message.text, scripted)
    calls = []
    for index, call in enumerate(scripted):
        name = _name_on_wire(call.name, offered)
        calls.append(Call(call.id or call_id(digest(key, index), name), name, call.text))
    said = message.reasoning + message.text + "".join(call.text for call in calls)
    usage = Usage(len(dumps(history)) // 4, len(said) // 4 + 1)
    if given := message.usage_metadata:
        cache, output = given.get("input_token_details", {}), given.get("output_token_details", {})
        details = cache.get("cache_read", 0), cache.get("cache_creation", 0), output.get("reasoning", 0)
        usage = Usage(given["input_tokens"], given["output_tokens"], *details)
    finish = message.finish_reason or ("tool_calls" if calls else "stop")
    return Reply(request, key, message.reasoning, message.text, calls, finish, usage)


def pieces(text: str) -> list[str]:
    """`text` as deltas of eight characters, or longer ones where that would make over 50,000."""
    size = max(8, -(-len(text) // 50_000))
    return [text[start : start + size] for start in range(0, len(text), size)]


def chat_call(call: Call) -> JSON:
    """A call as Chat Completions, Mistral and Cohere write it."""
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.text}}


def _name_on_wire(name: str, offered: list[str]) -> str:
    return alias(name) if name not in offered and alias(name) in offered else name
