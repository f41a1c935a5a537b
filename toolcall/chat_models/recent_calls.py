"""Finds the model calls that a reply's usage counts.

A usage hook gets only a copy of the counts, which must stay a plain dict of numbers: programs add them up and store
them. The hook runs in the context that has just made the call, so that context remembers its latest replies.
"""

from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

from .usage import ModelCall, Tokens, read_tokens

# More than one, since a filter or an earlier hook may call a model before a usage hook has its turn.
_REMEMBERED_REPLIES = 32


class _Reply(NamedTuple):
    tokens: Tokens
    calls: Sequence[ModelCall]


_newest_first: ContextVar[tuple[_Reply, ...]] = ContextVar("toolcall_recent_replies", default=())


def remember(tokens: Tokens, calls: Sequence[ModelCall]) -> None:
    """Note the calls that were made for a reply that reported `tokens`."""
    replies = (_Reply(tokens, calls), *_newest_first.get())
    _newest_first.set(replies[:_REMEMBERED_REPLIES])


def calls_behind(usage: Mapping[str, Any]) -> Sequence[ModelCall]:
    """Return the calls of the latest reply with this usage. There are none if no toolcall model made it here."""
    tokens = read_tokens(usage)
    for reply in _newest_first.get():
        if reply.tokens == tokens:
            return reply.calls
    return ()


def answered_by(usage: Mapping[str, Any]) -> str | None:
    """In an `on_usage` hook, return the model whose usage it was given, such as `"openai:gpt-5.5"`.

    It is `None` for a reply that no `BaseChatModel` made in this context.
    """
    calls = calls_behind(usage)
    if not calls:
        return None
    return calls[-1].model
