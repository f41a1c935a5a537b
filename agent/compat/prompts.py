"""As much of LangChain's prompt templates as `create_tool_calling_agent` needs."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass
from string import Formatter
from typing import Any, Self

from toolcall import BaseMessage, convert_to_messages


@dataclass(frozen=True)
class MessagesPlaceholder:
    """The place of a list of messages in a template."""

    variable_name: str
    optional: bool = False


# A `(role, text)` pair is a template. A message is sent as it is.
_Part = MessagesPlaceholder | BaseMessage | tuple[str, str]


class ChatPromptTemplate:
    """Messages with `{variables}`. Each is a `(role, text)` pair, a string, a placeholder, or a fixed message.

    `("placeholder", "{name}")` is an optional `MessagesPlaceholder`. Values are put in as text, never as templates.
    """

    def __init__(self, messages: Iterable[Any]) -> None:
        self.messages = [_to_part(message) for message in messages]
        self._partial_values: dict[str, Any] = {}

    @classmethod
    def from_messages(cls, messages: Iterable[Any]) -> Self:
        """Return a template of these messages."""
        return cls(messages)

    @property
    def input_variables(self) -> list[str]:
        """The variables that must be given."""
        names: set[str] = set()
        for part in self.messages:
            match part:
                case MessagesPlaceholder() if not part.optional:
                    names.add(part.variable_name)
                case (_, text):
                    names.update(_variables(text))
        return sorted(names - self._partial_values.keys())

    def partial(self, **values: Any) -> Self:
        """Return a copy of this template with some variables filled in."""
        filled = copy.copy(self)
        filled._partial_values = self._partial_values | values
        return filled

    def format_messages(self, **values: Any) -> list[BaseMessage]:
        """Return the messages, with `values` in place."""
        for name in self.input_variables:
            if name not in values:
                raise ValueError(f"The prompt needs a value for {name!r}. For a literal brace, write it twice.")

        values = self._partial_values | values
        messages = []
        for part in self.messages:
            messages += _format(part, values)
        return messages


def _format(part: _Part, values: dict[str, Any]) -> list[BaseMessage]:
    if isinstance(part, MessagesPlaceholder):
        return convert_to_messages(values.get(part.variable_name) or [])
    if isinstance(part, tuple):
        role, template = part
        return convert_to_messages([(role, template.format_map(values))])
    return convert_to_messages([part])


def _to_part(message: Any) -> _Part:
    match message:
        case MessagesPlaceholder() | BaseMessage():
            return message
        case ["placeholder", str(name)]:
            return MessagesPlaceholder(name.strip("{}"), optional=True)
        case str(text):
            return _to_part(("human", text))
        case [str(role), str(text)] | {"role": str(role), "content": str(text)}:
            # These raise for a bad role or variable now, and not when the prompt is first used.
            convert_to_messages([(role, text)])
            _variables(text)
            return role, text
    raise TypeError(f"A prompt holds (role, text) pairs, messages and placeholders; not {message!r:.80}.")


def _variables(template: str) -> list[str]:
    """Return the names of a template's variables. Raises `ValueError` for one such as `{a.b}` or `{0}`."""
    names = [name for _, name, _, _ in Formatter().parse(template) if name is not None]
    for name in names:
        if not name.isidentifier():
            raise ValueError(f"{{{name}}} in the prompt is not a plain variable. For a literal brace, write it twice.")
    return names
