"""A cache of model replies, keyed by what the model was sent."""

import copy
import hashlib
import json
from collections import OrderedDict
from typing import NamedTuple

from toolcall import AIMessage, BaseChatModel, BaseMessage, BaseTool
from toolcall._internal.forks import ForkSafeLock
from toolcall.chat_models.calling import bound_options, model_identity
from toolcall.tools.schema import Schema

# The fields of a message that reach a model. Its id and metadata do not.
_SENT_FIELDS = ("type", "content", "name", "tool_calls", "invalid_tool_calls", "tool_call_id", "status")


class _Entry(NamedTuple):
    reply: AIMessage
    # A key may be made from `id(model)`. Keeping the model alive stops Python from reusing that id.
    model: BaseChatModel


class InMemoryCache:
    """Remembers the replies to the last `maxsize` requests. Tools still run: only the model call is saved."""

    def __init__(self, *, maxsize: int = 1024) -> None:
        if maxsize < 1:
            raise ValueError(f"maxsize must be at least 1, not {maxsize}.")
        self._maxsize = maxsize
        self._lock = ForkSafeLock()
        self._entries: OrderedDict[object, _Entry] = OrderedDict()  # The least recently used comes first.

    def clear(self) -> None:
        """Forget every reply."""
        with self._lock:
            self._entries.clear()

    def _get(self, key: object) -> AIMessage | None:
        """Return a copy of the reply under `key`, marked as cached, or `None` if there is none."""
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            reply = copy.deepcopy(self._entries[key].reply)
        reply.usage_metadata = None  # No tokens were used this time.
        reply.response_metadata["cached"] = True
        return reply

    def _put(self, key: object, reply: AIMessage, model: BaseChatModel) -> None:
        """Store a copy of `reply`. If the cache is full, drop the least recently used one."""
        with self._lock:
            self._entries[key] = _Entry(copy.deepcopy(reply), model)
            if len(self._entries) > self._maxsize:
                self._entries.popitem(last=False)


def request_key(model: BaseChatModel, messages: list[BaseMessage]) -> str:
    """Return a key that two requests share only if the model would be sent the same."""
    request = [model_identity(model), bound_options(model), messages]
    text = json.dumps(request, default=_sent_parts)
    return hashlib.sha256(text.encode()).hexdigest()


def _sent_parts(value: object) -> object:
    """Return the parts of a message, tool or schema that reach the model."""
    if isinstance(value, BaseMessage):
        return [getattr(value, name, None) for name in _SENT_FIELDS]
    if isinstance(value, BaseTool):
        return [value.name, value.description, value.parameters, value.strict, value.extras]
    if isinstance(value, Schema):
        return [value.title, value.json, value.strict]
    return repr(value)


class CacheSlot:
    """The place in a cache for the reply to one request."""

    def __init__(self, cache: InMemoryCache, model: BaseChatModel, messages: list[BaseMessage]) -> None:
        self._cache = cache
        self._model = model
        self._key = request_key(model, messages)

    def get(self) -> AIMessage | None:
        """Return a copy of the reply, if there is one."""
        return self._cache._get(self._key)

    def put(self, reply: AIMessage) -> None:
        """Remember a copy of `reply`."""
        self._cache._put(self._key, reply, self._model)
