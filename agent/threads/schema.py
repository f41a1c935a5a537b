"""The keys of an agent's state, and how an update changes them."""

import copy
import sys
import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Annotated, Any, Generic, NotRequired, Required, get_args, get_origin

from typing_extensions import TypedDict, TypeVar

from toolcall import BaseMessage, RemoveMessage, convert_to_messages
from toolcall._internal.json import JSON
from toolcall.messages import REMOVE_ALL_MESSAGES
from toolcall.tools.hints import resolved

from ..errors import InvalidUpdateError

ResponseT = TypeVar("ResponseT", default=Any)


class AgentState(TypedDict, Generic[ResponseT]):
    """Subclass it to add keys. A plain key is overwritten, and one marked `Annotated[T, reducer]` is combined."""

    messages: list[BaseMessage]
    structured_response: NotRequired[ResponseT]


class _Private:
    def __repr__(self) -> str:
        return "PrivateStateAttr"


PrivateStateAttr = _Private()
"""In `Annotated[T, PrivateStateAttr]`, hides a key from an agent's input and output."""


class StateSchema:
    """Several `AgentState` classes, merged."""

    def __init__(self, classes: Iterable[Any] = ()) -> None:
        self.hints: dict[str, list[Any]] = {"messages": [], "structured_response": []}
        self.reducers: dict[str, Callable[[Any, Any], Any]] = {}
        self.private: set[str] = set()
        self._empty: dict[str, Callable[[], Any]] = {}
        for cls in dict.fromkeys(get_origin(cls) or cls for cls in classes):
            if not (isinstance(cls, type) and issubclass(cls, dict)):
                raise TypeError(f"state_schema must be a TypedDict, such as a subclass of AgentState; not {cls!r}.")
            own = {k: v for k, v in cls.__annotations__.items() if k != "messages"}
            for key, hint in resolved(own, vars(sys.modules[cls.__module__])).items():
                self._declare(key, hint)

    def _declare(self, key: str, hint: Any) -> None:
        while get_origin(hint) in (Annotated, Required, NotRequired):
            hint, *marks = get_args(hint)
            self.private |= {key} if PrivateStateAttr in marks else set()
            for mark in filter(callable, marks):
                self.reducers[key] = mark
        self.hints.setdefault(key, []).append(hint)
        if key in self.reducers:
            with suppress(Exception):  # Without an empty value, the first update is taken as it is.
                (get_origin(hint) or hint)()
                self._empty[key] = get_origin(hint) or hint

    def initial(self) -> JSON:
        """The state before any update."""
        return {"messages": [], **{key: make() for key, make in self._empty.items()}}

    def public(self, values: JSON) -> JSON:
        """`values` without the private keys, and safe to hand out."""
        return {key: value for key, value in detached(values).items() if key not in self.private}

    def apply(self, values: JSON, update: JSON, known_ids: set[Any]) -> JSON:
        """The state after `update`. `values` is not changed. `known_ids` has the id of every message so far."""
        values = values.copy()
        for key, value in update.items():
            if key == "messages":
                value = _merge(values[key], value, known_ids)
            elif key in self.reducers and key in values:
                value = self.reducers[key](copy.copy(values[key]), value)
            values[key] = value
        return values


def detached(values: JSON) -> JSON:
    """A copy whose lists and dicts can be changed without changing the state."""
    return {key: value.copy() if type(value) in (list, dict, set) else value for key, value in values.items()}


def add_messages(left: Any, right: Any) -> list[BaseMessage]:
    """The reducer that `messages` always has, for use on other keys."""
    history, new = ([copy.copy(m) for m in convert_to_messages(side or [])] for side in (left, right))
    previous = ""
    for message in history + new:  # Derived, since a stored thread is added up again at each read.
        previous = message.id = message.id or uuid.uuid5(uuid.NAMESPACE_OID, previous).hex
    return _merge(history, new, {message.id for message in history})


def _merge(history: list[BaseMessage], new: list[BaseMessage], known_ids: set[Any]) -> list[BaseMessage]:
    """A new id appends, a known one replaces, and a `RemoveMessage` deletes."""
    ids = {message.id for message in new}
    if len(ids) == len(new) and ids.isdisjoint(known_ids) and not any(isinstance(m, RemoveMessage) for m in new):
        return history + new
    by_id = {message.id: message for message in history}
    for message in new:
        if not isinstance(message, RemoveMessage):
            by_id[message.id] = message
        elif message.id == REMOVE_ALL_MESSAGES:
            by_id.clear()
        elif by_id.pop(message.id, None) is None and message.id not in known_ids:
            raise InvalidUpdateError(f"Cannot remove the message {message.id!r}: there is none with that id.")
    return list(by_id.values())
