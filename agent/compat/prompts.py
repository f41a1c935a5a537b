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


class ChatPromptTemplate:
    """Messages with `{variables}`. Each is a `(role, text)` pair, a string, a placeholder, or a fixed message.

    `("placeholder", "{name}")` is an optional `MessagesPlaceholder`. Values are put in as text, never as templates.
    """

    def __init__(self, messages: Iterable[Any]) -> None:
        self.messages = [_part(message) for message in messages]
        self._given: dict[str, Any] = {}

    @classmethod
    def from_messages(cls, messages: Iterable[Any]) -> Self:
        """A template of these messages."""
        return cls(messages)

    @property
    def input_variables(self) -> list[str]:
        """The variables that must be given."""
        names = {p.variable_name for p in self.messages if isinstance(p, MessagesPlaceholder) and not p.optional}
        names |= {name for part in self.messages if isinstance(part, tuple) for name in _variables(part[1])}
        return sorted(names - self._given.keys())

    def partial(self, **values: Any) -> Self:
        """This template with some variables filled in."""
        filled = copy.copy(self)
        filled._given = self._given | values
        return filled

    def format_messages(self, **values: Any) -> list[BaseMessage]:
        """The messages, with `values` in place."""
        if missing := [name for name in self.input_variables if name not in values]:
            raise ValueError(f"The prompt needs a value for {missing[0]!r}. For a literal brace, write it twice.")
        values, messages = self._given | values, []
        for part in self.messages:
            if isinstance(part, MessagesPlaceholder):
                messages += convert_to_messages(values.get(part.variable_name) or [])
            else:
                messages += convert_to_messages(
                    [(part[0], part[1].format_map(values)) if isinstance(part, tuple) else part]
                )
        return messages


def _part(message: Any) -> Any:
    match message:
        case MessagesPlaceholder() | BaseMessage():
            return message
        case ["placeholder", str(name)]:
            return MessagesPlaceholder(name.strip("{}"), optional=True)
        case str(text):
            return _part(("human", text))
        case [str(role), str(text)] | {"role": str(role), "content": str(text)}:
            convert_to_messages([(role, text)])
            _variables(text)
            return role, text
    raise TypeError(f"A prompt holds (role, text) pairs, messages and placeholders; not {message!r:.80}.")


def _variables(text: str) -> list[str]:
    names = [name for _, name, _, _ in Formatter().parse(text) if name is not None]
    if odd := [name for name in names if not name.isidentifier()]:
        raise ValueError(f"{{{odd[0]}}} in the prompt is not a plain variable. For a literal brace, write it twice.")
    return names
