"""Keeping out of a fork the words that only the rest of its source has."""

import copy
import re
from typing import Any

from toolcall import BaseMessage
from toolcall.wire.imported import without_stale_layout

from ..hooks.texts import Skip, rewrite, texts_in

OMISSION = "…"

# Thai to Burmese, Khmer, Japanese and Chinese have no spaces, so each character counts as a word.
_UNSPACED = r"\u0e00-\u109f\u1780-\u17ff\u3040-\u9fff"
_WORD = re.compile(rf"\d+(?:\.\d+)*|[{_UNSPACED}]|[^\W\d_{_UNSPACED}]+")
_MESSAGE_FIELDS = ("content", "additional_kwargs", "artifact", "tool_calls", "invalid_tool_calls")
_STRUCTURE = Skip(values_of={"type", "id", "name", "kind", "mime_type", "base64", "signature"}, keys=True)


class LeftOutWords:
    """The words of what a fork leaves out, apart from those that were in the conversation before."""

    def __init__(self) -> None:
        self._known: set[str] = set()
        self._left_out: set[str] = set()

    def allow(self, message: BaseMessage) -> None:
        """Take the words of a message from before the cut. They give nothing away."""
        self._known |= _words_in(_fields_of(message), _STRUCTURE)

    def add_message(self, message: BaseMessage) -> None:
        """Take the words of a message that is left out."""
        self._left_out |= _words_in(_fields_of(message), _STRUCTURE)

    def add_value(self, value: Any) -> None:
        """Take the words of any other value that is left out."""
        self._left_out |= _words_in(value, Skip())

    def are_in(self, value: Any) -> bool:
        """Return whether `value` has any of the words."""
        return any(map(self._is_left_out, _words_in(value, Skip())))

    def omit_from(self, message: BaseMessage) -> BaseMessage:
        """Return a copy of `message` with a mark in the place of each of the words."""
        omitted = copy.copy(message)
        for name, value in _fields_of(message).items():
            setattr(omitted, name, rewrite(value, self._omit_from_text, _STRUCTURE))
        return without_stale_layout(omitted)

    def _omit_from_text(self, text: str) -> str:
        return _WORD.sub(lambda word: OMISSION if self._is_left_out(word[0].casefold()) else word[0], text)

    def _is_left_out(self, word: str) -> bool:
        return word in self._left_out and word not in self._known


def _fields_of(message: BaseMessage) -> dict[str, Any]:
    return {name: getattr(message, name) for name in _MESSAGE_FIELDS if hasattr(message, name)}


def _words_in(value: Any, skip: Skip) -> set[str]:
    return {word.casefold() for text in texts_in(value, skip) for word in _WORD.findall(text)}
