"""Finding the conversations in a file, and reading each in its provider's format."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from toolcall import BaseMessage, get_adapter
from toolcall.errors import AdjustmentWarning
from toolcall.messages import loads, serialize
from toolcall.wire.registry import adapter_for, providers

from ._requests import SYSTEM_KEYS, TURNS_KEYS

# The name of the format that `toolcall.messages.dumps` writes.
OWN_FORMAT = "toolcall"
CONVERSATION_KEYS = (*SYSTEM_KEYS, *TURNS_KEYS, "system_instruction")


def conversations_in(values: list[Any]) -> list[Any]:
    """Return the conversations in a file's JSON values. Each is a request, or a list of messages."""
    items = values[0] if len(values) == 1 and isinstance(values[0], list) else values
    wholes = [is_conversation(item) for item in items]
    if items and all(wholes):
        return items
    if any(wholes):
        raise ValueError(f"Item {wholes.index(False) + 1} is not a whole conversation, although others are.")
    return [items]


def is_conversation(value: Any) -> bool:
    """Return whether a value is a request or a list of messages, as against one message."""
    if isinstance(value, list):
        return all(isinstance(item, dict) for item in value)
    if not isinstance(value, dict) or "role" in value or "call_id" in value:
        return False
    return _is_own(value) or any(key in value for key in TURNS_KEYS)


def evident_format(conversation: Any) -> str | None:
    """Return the first provider whose wire alone could have written a conversation, if there is one."""
    if _is_own(conversation):
        return OWN_FORMAT
    for provider in providers().values():
        form = adapter_for(provider).history_format
        if form is None:
            continue
        entries = conversation.get(form.turns_field) if isinstance(conversation, dict) else conversation
        if isinstance(entries, list) and any(isinstance(entry, dict) and form.recognizes(entry) for entry in entries):
            return provider.name
    return None


def read_conversation(conversation: Any, prefix: str) -> list[BaseMessage]:
    """Return the messages of a conversation in the format of `prefix`. Raises `ValueError`."""
    if prefix != OWN_FORMAT:
        return get_adapter(prefix).import_messages(conversation)
    stored = loads(json.dumps(conversation))
    return stored if isinstance(stored, list) else [stored]


@contextmanager
def collecting_losses() -> Iterator[list[str]]:
    """Yield a list that ends up with what the library warned of losing."""
    losses: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", AdjustmentWarning)
        yield losses
    losses += [str(warning.message) for warning in caught if warning.category is AdjustmentWarning]


def _is_own(value: Any) -> bool:
    return isinstance(value, dict) and value.get("format") == serialize.FORMAT
