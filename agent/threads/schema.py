"""The keys of an agent's state, and how an update changes them."""

import copy
import sys
import uuid
from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Reduced:
    """In an update, the whole value of a key, which does not go through the key's reducer."""

    value: Any


class StateSchema:
    """Several `AgentState` classes, merged.

    Attributes:
        hints: The types that are declared for each key.
        reducers: For each key that has one, the function that combines its value with an update.
        private: The keys that are hidden from an agent's input and output.
    """

    def __init__(self, classes: Iterable[Any] = ()) -> None:
        self.hints: dict[str, list[Any]] = {"messages": [], "structured_response": []}
        self.reducers: dict[str, Callable[[Any, Any], Any]] = {}
        self.private: set[str] = set()
        self._initial_factories: dict[str, Callable[[], Any]] = {}

        unparameterized = [get_origin(cls) or cls for cls in classes]
        for cls in dict.fromkeys(unparameterized):
            for key, hint in _declared_hints(cls).items():
                self._declare(key, hint)

    def _declare(self, key: str, annotated_hint: Any) -> None:
        hint, marks = _split_marks(annotated_hint)
        self.hints.setdefault(key, []).append(hint)
        if PrivateStateAttr in marks:
            self.private.add(key)
        for mark in marks:
            if callable(mark):
                self.reducers[key] = mark

        # A reducer starts from its type's empty value. If there is none, the first update is taken as it is.
        cls = get_origin(hint) or hint
        if key in self.reducers and _has_empty_value(cls):
            self._initial_factories[key] = cls

    def initial(self) -> JSON:
        """Return the state before any update."""
        values: JSON = {"messages": []}
        for key, factory in self._initial_factories.items():
            values[key] = factory()
        return values

    def public(self, values: JSON) -> JSON:
        """Return a copy of `values` without the private keys."""
        return {key: value for key, value in detached(values).items() if key not in self.private}

    def apply(self, values: JSON, update: JSON, known_ids: Set[Any]) -> JSON:
        """Return the state after `update`, leaving `values` as it is. `known_ids` has every message id so far."""
        updated = values.copy()
        for key, value in update.items():
            if key == "messages":
                updated[key] = _merge_messages(values[key], value, known_ids)
            elif isinstance(value, Reduced):
                updated[key] = value.value
            elif key in self.reducers and key in values:
                current = copy.copy(values[key])  # A reducer may change its first argument.
                updated[key] = self.reducers[key](current, value)
            else:
                updated[key] = value
        return updated


def _declared_hints(cls: Any) -> dict[str, Any]:
    """Return the type of each key of a state class, except `messages`, whose rules are fixed."""
    if not isinstance(cls, type) or not issubclass(cls, dict):
        raise TypeError(f"state_schema must be a TypedDict, such as a subclass of AgentState; not {cls!r}.")
    annotations = {key: hint for key, hint in cls.__annotations__.items() if key != "messages"}
    namespace = vars(sys.modules[cls.__module__])
    return resolved(annotations, namespace)


def _split_marks(hint: Any) -> tuple[Any, list[Any]]:
    """Return the bare type in `hint`, and the marks that `Annotated` put on it."""
    marks = []
    while get_origin(hint) in (Annotated, Required, NotRequired):
        hint, *own_marks = get_args(hint)
        marks += own_marks
    return hint, marks


def _has_empty_value(cls: Any) -> bool:
    try:
        cls()
    except Exception:
        return False
    return True


def detached(values: JSON) -> JSON:
    """Return a copy whose lists, dicts and sets can be changed without changing the state."""
    copied = dict(values)
    for key, value in values.items():
        if type(value) in (list, dict, set):
            copied[key] = value.copy()
    return copied


def add_messages(left: Any, right: Any) -> list[BaseMessage]:
    """Merge two lists of messages by id. It is the reducer that `messages` always has, for use on other keys."""
    history = _copied_messages(left)
    new = _copied_messages(right)
    _fill_in_ids(history + new)
    known_ids = {message.id for message in history}
    return _merge_messages(history, new, known_ids)


def _copied_messages(value: Any) -> list[BaseMessage]:
    return [copy.copy(message) for message in convert_to_messages(value or [])]


def _fill_in_ids(messages: list[BaseMessage]) -> None:
    """Derive each missing id from the one before it, so that every read of a stored thread finds the same ids."""
    previous_id = ""
    for message in messages:
        if not message.id:
            message.id = uuid.uuid5(uuid.NAMESPACE_OID, previous_id).hex
        previous_id = message.id


def _merge_messages(history: list[BaseMessage], new: list[BaseMessage], known_ids: Set[Any]) -> list[BaseMessage]:
    """Return the history after `new`: a new id appends, a known one replaces, and a `RemoveMessage` deletes."""
    if _only_appends(new, known_ids):
        return history + new  # The common case, which needs no index of the history.

    by_id = {message.id: message for message in history}
    for message in new:
        if not isinstance(message, RemoveMessage):
            by_id[message.id] = message
        elif message.id == REMOVE_ALL_MESSAGES:
            by_id.clear()
        elif message.id in by_id:
            del by_id[message.id]
        elif message.id not in known_ids:
            raise InvalidUpdateError(f"Cannot remove the message {message.id!r}: there is none with that id.")
    return list(by_id.values())


def _only_appends(new: list[BaseMessage], known_ids: Set[Any]) -> bool:
    ids = {message.id for message in new}
    if len(ids) < len(new) or not known_ids.isdisjoint(ids):
        return False
    return not any(isinstance(message, RemoveMessage) for message in new)
