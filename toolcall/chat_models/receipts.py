"""Tells whoever asks for a reply which model calls were made for it, and passes that on with the reply's usage."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from ..messages import AIMessage
from .usage import ModelCall


class _Receipt(NamedTuple):
    reply: AIMessage
    calls: Sequence[ModelCall]


_current: ContextVar[list[_Receipt] | None] = ContextVar("toolcall_receipts", default=None)


class Receipts:
    """The replies that models finish while one is being asked for. A filter may call a model meanwhile."""

    def __init__(self) -> None:
        self._receipts: list[_Receipt] = []

    @contextmanager
    def kept(self) -> Iterator[None]:
        """Keep the receipts of this block, except those that a block inside it keeps."""
        token = _current.set(self._receipts)
        try:
            yield
        finally:
            _current.reset(token)

    def calls_for(self, reply: object) -> Sequence[ModelCall]:
        """Return the calls that were made for `reply`. If other code built it from models' replies, that is all."""
        for receipt in reversed(self._receipts):
            if receipt.reply is reply:
                return receipt.calls
        # A call is on two receipts if a custom model has passed its reply on.
        by_id = {id(call): call for receipt in self._receipts for call in receipt.calls}
        return list(by_id.values())


def issue_receipt(reply: AIMessage, calls: Sequence[ModelCall]) -> None:
    """Say which calls were made for a finished reply."""
    receipts = _current.get()
    if receipts is not None:
        receipts.append(_Receipt(reply, calls))


class ReportedUsage(dict[str, Any]):
    """A reply's counts, as a usage hook gets them. The calls are not an item, since programs add up and store those."""

    calls: Sequence[ModelCall] = ()

    @classmethod
    def of(cls, counts: Mapping[str, Any], calls: Sequence[ModelCall]) -> "ReportedUsage":
        """Return a copy of `counts` that knows its calls."""
        usage = cls(copy.deepcopy(counts))
        usage.calls = calls
        return usage

    def __reduce__(self) -> tuple[Any, ...]:
        # A pickle must load without this class, and must not hold a call's `base_url`.
        return dict, (dict(self),)


def calls_behind(usage: Mapping[str, Any]) -> Sequence[ModelCall]:
    """Return the calls that a hook's usage counts. There are none if no toolcall model made the reply."""
    if isinstance(usage, ReportedUsage):
        return usage.calls
    return ()


def answered_by(usage: Mapping[str, Any]) -> str | None:
    """Return the model whose usage an `on_usage` hook was given, such as `"openai:gpt-5.5"`.

    It is `None` for any other dict, even a copy of that one, and for a reply that no `BaseChatModel` made.
    """
    calls = calls_behind(usage)
    if not calls:
        return None
    return calls[-1].model
