"""Counting and shortening a history."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from typing import Literal

from .._internal.json import dumps
from .content import MEDIA
from .convert import ROLES, MessagesLike, convert_to_messages
from .types import AIMessage, BaseMessage, SystemMessage, ToolMessage, all_calls

_Kind = str | type[BaseMessage]
_TOKENS_PER_MESSAGE, _TOKENS_PER_ATTACHMENT, _CHARACTERS_PER_TOKEN = 3, 1000, 4


def count_tokens_approximately(messages: Iterable[BaseMessage]) -> int:
    """A rough count that needs no tokenizer: four characters a token, and a flat rate for an image or a file."""
    tokens = 0
    for message in messages:
        characters = len(message.text)
        if isinstance(message, AIMessage):
            characters += len(message.reasoning) + sum(len(c["name"] + dumps(c["args"])) for c in all_calls(message))
        if not isinstance(message.content, str):
            tokens += _TOKENS_PER_ATTACHMENT * sum(block["type"] in MEDIA for block in message.content)
        tokens += _TOKENS_PER_MESSAGE + math.ceil(characters / _CHARACTERS_PER_TOKEN)
    return tokens


def safe_cuts(messages: Sequence[BaseMessage]) -> list[int]:
    """The positions at which a history can be split without parting a call from its result, 0 and the end included."""
    asked_at: dict[str, int] = {}
    cuts = [0]
    for position, message in enumerate(messages):
        if isinstance(message, AIMessage):
            asked_at.update((call["id"], position) for call in all_calls(message))
        elif isinstance(message, ToolMessage) and message.tool_call_id in asked_at:
            del cuts[bisect_right(cuts, asked_at[message.tool_call_id]) :]
        cuts.append(position + 1)
    return cuts


def trim_messages(
    messages: MessagesLike,
    *,
    max_tokens: int,
    token_counter: Callable[[list[BaseMessage]], int] | Literal["approximate"] = "approximate",
    strategy: Literal["first", "last"] = "last",
    include_system: bool = False,
    start_on: _Kind | Sequence[_Kind] | None = None,
    end_on: _Kind | Sequence[_Kind] | None = None,
) -> list[BaseMessage]:
    """Keep as much of a history as fits in `max_tokens`. A call and its results stay or go together.

    Args:
        messages: The history, which is not changed.
        max_tokens: The budget, in the units of `token_counter`.
        token_counter: Counts a list of messages. `len` makes the budget a number of messages.
        strategy: Which end to keep.
        include_system: Keep a leading system message, whatever else goes.
        start_on: The kinds of message, such as `"human"`, that the result may start with.
        end_on: The kinds of message that the result may end with.
    """
    if strategy not in ("first", "last"):
        raise ValueError(f'strategy is "first" or "last", not {strategy!r}.')
    count = count_tokens_approximately if token_counter == "approximate" else token_counter
    if not callable(count):
        raise TypeError(f'token_counter is "approximate" or a function of a list of messages, not {count!r:.80}.')
    history = convert_to_messages(messages)
    kept = [history.pop(0)] if include_system and history and isinstance(history[0], SystemMessage) else []
    cuts = safe_cuts(history)
    starts = [cut for cut in cuts[:-1] if _is(history[cut], start_on)]
    ends = [cut for cut in cuts[1:] if _is(history[cut - 1], end_on)]
    if not starts or not ends:
        return kept
    spans = [(s, ends[-1]) for s in reversed(starts)] if strategy == "last" else [(starts[0], e) for e in ends]
    fitting = bisect_right(spans, max_tokens, key=lambda span: count(kept + history[span[0] : span[1]]))
    return kept + history[slice(*spans[fitting - 1])] if fitting else kept


def _is(message: BaseMessage, kinds: _Kind | Sequence[_Kind] | None) -> bool:
    wanted = [kinds] if isinstance(kinds, str | type) else kinds or [BaseMessage]
    if unknown := [kind for kind in wanted if isinstance(kind, str) and kind not in ROLES]:
        raise ValueError(f"Unknown kind of message {unknown[0]!r}. Use one of: {', '.join(ROLES)}.")
    return isinstance(message, tuple(ROLES[kind] if isinstance(kind, str) else kind for kind in wanted))
