"""Counting and shortening a history."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from typing import Literal

from .._internal.json import JSON, dumps
from .blocks import is_media
from .convert import ROLES, MessagesLike, convert_to_messages
from .references import work_begun_by, work_continued_by
from .text_size import SIZE_OF_TOKEN, text_size
from .types import AIMessage, BaseMessage, SystemMessage, ToolMessage, all_calls

# A role such as "human", or a message class.
_Kind = str | type[BaseMessage]

_TOKENS_PER_MESSAGE = 3
TOKENS_PER_ATTACHMENT = 1000


def count_tokens_approximately(messages: Iterable[BaseMessage]) -> int:
    """Return a rough count that needs no tokenizer.

    A token is four Latin characters, one Chinese, or so on for other scripts. An attachment has a flat rate.
    """
    tokens = 0
    for message in messages:
        tokens += _TOKENS_PER_MESSAGE
        tokens += math.ceil(_size_of_text(message) / SIZE_OF_TOKEN)
        tokens += _count_attachments(message) * TOKENS_PER_ATTACHMENT
    return tokens


def _size_of_text(message: BaseMessage) -> int:
    size = text_size(message.text)
    if isinstance(message, AIMessage):
        size += text_size(message.reasoning)
        for call in all_calls(message):
            size += text_size(call["name"]) + text_size(dumps(call["args"]))
    return size


def _count_attachments(message: BaseMessage) -> int:
    if isinstance(message.content, str):
        return 0
    return sum(is_media(block) for block in message.content)


def safe_cuts(messages: Sequence[BaseMessage]) -> list[int]:
    """Return the positions, 0 and the end included, that split a history without parting a call from its result.

    The provider's own work, such as a program that calls tools, is not split either.
    """
    began_at: dict[str, int] = {}
    cuts = [0]
    for position, message in enumerate(messages):
        began_at.update(dict.fromkeys(_ids_begun_in(message), position))
        for earlier in _ids_continued_in(message):
            if earlier in began_at:
                # Every cut after its beginning would part that from this message.
                first_unsafe = bisect_right(cuts, began_at[earlier])
                del cuts[first_unsafe:]
        cuts.append(position + 1)
    return cuts


def _ids_begun_in(message: BaseMessage) -> list[str]:
    if not isinstance(message, AIMessage):
        return []
    call_ids = [call["id"] for call in all_calls(message)]
    return [*call_ids, *filter(None, map(work_begun_by, _native_data(message)))]


def _ids_continued_in(message: BaseMessage) -> list[str]:
    if isinstance(message, ToolMessage):
        return [message.tool_call_id]
    return list(filter(None, map(work_continued_by, _native_data(message))))


def _native_data(message: BaseMessage) -> list[JSON]:
    if isinstance(message.content, str):
        return []
    return [block["native"] for block in message.content if isinstance(block.get("native"), dict)]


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
    count_tokens = count_tokens_approximately if token_counter == "approximate" else token_counter
    if not callable(count_tokens):
        raise TypeError(
            f'token_counter is "approximate" or a function of a list of messages, not {token_counter!r:.80}.'
        )

    history = convert_to_messages(messages)
    system: list[BaseMessage] = []
    if include_system and history and isinstance(history[0], SystemMessage):
        system.append(history.pop(0))

    cuts = safe_cuts(history)
    starts = [cut for cut in cuts[:-1] if _is_of_kind(history[cut], start_on)]
    ends = [cut for cut in cuts[1:] if _is_of_kind(history[cut - 1], end_on)]
    if not starts or not ends:
        return system

    def count_with(part: slice) -> int:
        return count_tokens(system + history[part])

    # The candidates go from shortest to longest, so a binary search finds the longest that fits.
    if strategy == "last":
        candidates = [slice(start, ends[-1]) for start in reversed(starts)]
    else:
        candidates = [slice(starts[0], end) for end in ends]
    fitting_count = bisect_right(candidates, max_tokens, key=count_with)
    if fitting_count == 0:
        return system
    longest = candidates[fitting_count - 1]
    return system + history[longest]


def _is_of_kind(message: BaseMessage, kinds: _Kind | Sequence[_Kind] | None) -> bool:
    """Return whether `message` is of one of `kinds`. Any message will do if there are none."""
    if isinstance(kinds, str | type):
        kinds = [kinds]
    if not kinds:
        return True
    classes = tuple(_class_of(kind) for kind in kinds)
    return isinstance(message, classes)


def _class_of(kind: _Kind) -> type[BaseMessage]:
    if not isinstance(kind, str):
        return kind
    if kind not in ROLES:
        raise ValueError(f"Unknown kind of message {kind!r}. Use one of: {', '.join(ROLES)}.")
    return ROLES[kind]
