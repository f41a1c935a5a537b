"""The request rules that several wires share."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from toolcall._internal.json import JSON

T = TypeVar("T")

UNKNOWN_FIELD = "unknown field"
NAME_64 = r"[a-zA-Z0-9_-]{1,64}"


class Turn(NamedTuple):
    """The ids of the calls that a turn makes, and of those that it answers."""

    calls: Sequence[str] = ()
    results: Sequence[str] = ()


def words(text: str) -> tuple[str, ...]:
    """Split a long list of names that is written as running text."""
    return tuple(text.split())


def is_blank(text: str | None) -> bool:
    """Return whether there is nothing but white space."""
    return not (text or "").strip()


def blocks(content: Any) -> list[JSON]:
    """Return content as a list, on the wires where a string stands for one text block."""
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return list(content or ())


def list_at(value: JSON, key: str) -> list[JSON]:
    """Return a list that may be missing or null."""
    return value.get(key) or []


def object_at(value: JSON, key: str) -> JSON:
    """Return an object that may be missing or null."""
    return value.get(key) or {}


def numbered(name: str, items: Iterable[T]) -> Iterator[tuple[str, T]]:
    """Yield each item with its place, such as `messages[2]`."""
    for index, item in enumerate(items):
        yield f"{name}[{index}]", item


def known_fields(where: str, value: JSON, known: Iterable[str]) -> Iterator[str]:
    """`value` has only the `known` keys."""
    for key in sorted(value.keys() - known):
        yield f"{UNKNOWN_FIELD} {key!r} in {where}"


def required(where: str, value: JSON, *keys: str) -> Iterator[str]:
    """Each of `keys` is there and not empty."""
    for key in keys:
        if not value.get(key):
            yield f"{where}: {key!r} is required and may not be empty"


def unsupported(value: JSON, *keys: str) -> Iterator[str]:
    """None of `keys` is there."""
    for key in keys:
        if key in value:
            yield f"{key} is not supported"


def one_of(where: str, value: object, allowed: tuple[str, ...]) -> Iterator[str]:
    """`value` is one of the `allowed` words."""
    if value not in allowed:
        yield f"{where} must be one of {', '.join(allowed)}, not {value!r}"


def matches(what: str, values: Iterable[object], pattern: str) -> Iterator[str]:
    """Each value is a string that matches `pattern`."""
    for value in values:
        if not isinstance(value, str) or not re.fullmatch(pattern, value):
            yield f"{what} {value!r} must match {pattern}"


def unique(what: str, values: Iterable[str]) -> Iterator[str]:
    """No value comes twice."""
    for value, count in Counter(values).items():
        if count > 1:
            yield f"{what} {value!r} must be unique"


def at_most(what: str, count: int, limit: int) -> Iterator[str]:
    """`count` is within `limit`."""
    if count > limit:
        yield f"too many {what}: {count}, and the limit is {limit}"


def in_range(value: JSON, key: str, low: float, high: float) -> Iterator[str]:
    """An optional number is within its bounds."""
    number = value.get(key)
    if number is not None and not low <= number <= high:
        yield f"{key} must be between {low} and {high}"


def offered(name: object, names: Sequence[str]) -> Iterator[str]:
    """A forced tool is among the tools."""
    if name not in names:
        yield f"the tool choice names {name!r}, which is not among the tools"


def need_tools(body: JSON, *keys: str) -> Iterator[str]:
    """These settings come only together with tools."""
    for key in keys:
        if key in body and not body.get("tools"):
            yield f"{key} is only allowed with tools"


def object_arguments(where: str, arguments: object) -> Iterator[str]:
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


def results_come_first(is_result: list[bool]) -> bool:
    """Return whether no result follows another kind of block in a turn."""
    return is_result == sorted(is_result, reverse=True)


def call_ids(turns: Sequence[Turn]) -> list[str]:
    """Return the id of every call."""
    return [call for turn in turns for call in turn.calls]


def pairing(turns: Sequence[Turn], *, together: bool = False) -> Iterator[str]:
    """Each call has one result before anything else is said. With `together`, all are in the very next turn."""
    waiting: list[str] = []
    end_of_history = Turn()
    for turn in [*turns, end_of_history]:
        for result in turn.results:
            if result in waiting:
                waiting.remove(result)
            else:
                yield f"the result for {result!r} does not answer a call directly before it"
        only_results = bool(turn.results) and not turn.calls
        if only_results and not together:
            continue
        for call in waiting:
            yield f"the call {call!r} has no result directly after it"
        waiting = list(turn.calls)


def chat_turns(messages: list[JSON]) -> list[Turn]:
    """Return the turns of a Chat Completions history, which Mistral and Cohere also use."""
    turns = []
    for message in messages:
        calls = [call["id"] for call in list_at(message, "tool_calls")]
        results = [message["tool_call_id"]] if message["role"] == "tool" else []
        turns.append(Turn(calls, results))
    return turns


def chat_functions(body: JSON) -> list[JSON]:
    """Return the function definitions in a Chat Completions tool list."""
    tools = list_at(body, "tools")
    return [tool["function"] for tool in tools if tool.get("type", "function") == "function"]


def chat_tool_names(body: JSON) -> list[str]:
    """Return the names of the functions on offer."""
    return [function["name"] for function in chat_functions(body)]
