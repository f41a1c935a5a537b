"""Answers a model request that has been made before."""

import copy
import hashlib
import json
import threading
from collections import OrderedDict
from typing import Any

from toolcall import AIMessage, BaseChatModel, BaseMessage, BaseTool
from toolcall.chat_models.calling import bound_options, model_identity
from toolcall.tools.schema import Schema


class InMemoryCache:
    """Remembers the replies to the last `maxsize` requests. Tools still run: only the model call is saved."""

    def __init__(self, *, maxsize: int = 1024) -> None:
        if maxsize < 1:
            raise ValueError(f"maxsize must be at least 1, not {maxsize}.")
        self._maxsize, self._lock = maxsize, threading.Lock()
        self._replies: OrderedDict[Any, tuple[AIMessage, BaseChatModel]] = OrderedDict()

    def clear(self) -> None:
        """Forget every reply."""
        with self._lock:
            self._replies.clear()

    def _get(self, key: Any) -> AIMessage | None:
        with self._lock:
            if key not in self._replies:
                return None
            self._replies.move_to_end(key)
            reply = copy.deepcopy(self._replies[key][0])
        reply.usage_metadata, reply.response_metadata["cached"] = None, True
        return reply

    def _put(self, key: Any, reply: AIMessage, model: BaseChatModel) -> None:
        with self._lock:
            self._replies[key] = copy.deepcopy(reply), model  # The model is kept so that its id is not reused.
            if len(self._replies) > self._maxsize:
                self._replies.popitem(last=False)


def request_key(model: BaseChatModel, messages: list[BaseMessage]) -> str:
    """The same for two requests only if the model would be sent the same."""
    return hashlib.sha256(
        json.dumps([model_identity(model), bound_options(model), messages], default=_sent).encode()
    ).hexdigest()


def _sent(value: Any) -> Any:
    if isinstance(value, BaseMessage):
        fields = ("type", "content", "name", "tool_calls", "invalid_tool_calls", "tool_call_id", "status")
        return [getattr(value, name, None) for name in fields]
    if isinstance(value, BaseTool):
        return [value.name, value.description, value.parameters, value.strict, value.extras]
    return [value.title, value.json, value.strict] if isinstance(value, Schema) else repr(value)
