"""The request rules that several wires share. A rule yields one sentence for each thing that it refuses."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from toolcall._internal.json import JSON

UNKNOWN_FIELD = "unknown field"
NAME_64 = r"[a-zA-Z0-9_-]{1,64}"


@dataclass(frozen=True, slots=True)
class Request:
    """A request body, and what its URL and headers say. `host` is "" for the wire's own vendor."""

    body: JSON
    model: str
    host: str
    headers: Mapping[str, str]

    def model_is(self, pattern: str) -> bool:
        """Whether `pattern` occurs in the model's name."""
        return re.search(pattern, self.model) is not None


class Turn(NamedTuple):
    """The ids of the calls that a turn makes, and of those that it answers."""

    calls: Sequence[str] = ()
    results: Sequence[str] = ()


def blank(text: str | None) -> bool:
    """Whether there is nothing but white space."""
    return not (text or "").strip()


def blocks(content: Any) -> list[JSON]:
    """Content as a list, on the wires where a string stands for one text block."""
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content or ())


def known_fields(where: str, value: JSON, known: str) -> Iterator[str]:
    """Only the space-separated `known` keys."""
    for key in sorted(value.keys() - known.split()):
        yield f"{UNKNOWN_FIELD} {key!r} in {where}"


def required(where: str, value: JSON, keys: str) -> Iterator[str]:
    """Each of the space-separated `keys` is there and not empty."""
    return (f"{where}: {key!r} is required and may not be empty" for key in keys.split() if not value.get(key))


def one_of(where: str, value: Any, allowed: str) -> Iterator[str]:
    """`value` is one of the space-separated words."""
    if value not in allowed.split():
        yield f"{where} must be one of {', '.join(allowed.split())}, not {value!r}"


def spelling(what: str, values: Iterable[Any], pattern: str) -> Iterator[str]:
    """Each value is a string that matches `pattern`."""
    for value in values:
        if not (isinstance(value, str) and re.fullmatch(pattern, value)):
            yield f"{what} {value!r} must match {pattern}"


def unique(what: str, values: Iterable[str]) -> Iterator[str]:
    """No value comes twice."""
    return (f"{what} {value!r} must be unique" for value, count in Counter(values).items() if count > 1)


def at_most(what: str, count: int, limit: int) -> Iterator[str]:
    """`count` is within `limit`."""
    if count > limit:
        yield f"too many {what}: {count}, and the limit is {limit}"


def in_range(value: JSON, key: str, low: float, high: float) -> Iterator[str]:
    """An optional number is within its bounds."""
    if value.get(key) is not None and not low <= value[key] <= high:
        yield f"{key} must be between {low} and {high}"


def offered(name: Any, names: Sequence[str]) -> Iterator[str]:
    """A forced tool is among the tools."""
    if name not in names:
        yield f"the tool choice names {name!r}, which is not among the tools"


def need_tools(body: JSON, keys: str) -> Iterator[str]:
    """Settings that are refused when there are no tools."""
    return (f"{key} is only allowed with tools" for key in keys.split() if key in body and not body.get("tools"))


def object_arguments(where: str, arguments: Any) -> Iterator[str]:
    """Arguments are an object."""
    if not isinstance(arguments, dict):
        yield f"{where}: a call's arguments must be a JSON object"


def text_arguments(where: str, arguments: Any) -> Iterator[str]:
    """Arguments are the text of an object."""
    try:
        value = json.loads(arguments)
    except (TypeError, ValueError):
        value = None
    return object_arguments(where, value)


def call_ids(turns: Sequence[Turn]) -> list[str]:
    """The id of every call."""
    return [call for turn in turns for call in turn.calls]


def pairing(turns: Sequence[Turn], *, together: bool = False) -> Iterator[str]:
    """Each call has one result, before anything else is said. `together`: all of them in the very next turn."""
    waiting: list[str] = []
    for turn in [*turns, Turn()]:
        for result in turn.results:
            if result in waiting:
                waiting.remove(result)
            else:
                yield f"the result for {result!r} does not answer a call directly before it"
        if together or turn.calls or not turn.results:
            yield from (f"the call {call!r} has no result directly after it" for call in waiting)
            waiting = list(turn.calls)


def chat_turns(messages: list[JSON]) -> list[Turn]:
    """The turns of a Chat Completions history, which Mistral and Cohere also use."""
    return [
        Turn([call["id"] for call in m.get("tool_calls") or ()], [m["tool_call_id"]] if m["role"] == "tool" else ())
        for m in messages
    ]


def chat_functions(body: JSON) -> list[JSON]:
    """The function definitions in a Chat Completions tool list."""
    return [tool["function"] for tool in body.get("tools") or () if tool.get("type", "function") == "function"]


def chat_tool_names(body: JSON) -> list[str]:
    """The names of the functions on offer."""
    return [function["name"] for function in chat_functions(body)]


def numbered(name: str, items: Iterable[Any]) -> Iterator[tuple[str, Any]]:
    """Each item with its place, such as `messages[2]`."""
    return ((f"{name}[{index}]", item) for index, item in enumerate(items))
