"""The ways to have an agent finish with an answer that follows a schema."""

import types
import typing
from collections.abc import Callable
from typing import Any, Generic

from toolcall import AIMessage, BaseChatModel, BaseMessage, ToolMessage
from toolcall._internal.json import JSON
from toolcall.chat_models.structured import AnswerFormat
from toolcall.errors import StructuredOutputValidationError
from toolcall.messages.types import all_calls

from .hooks.requests import ModelResponse, T, correction

__all__ = [
    "AutoStrategy",
    "MultipleStructuredOutputsError",
    "ProviderStrategy",
    "StructuredOutputValidationError",
    "ToolStrategy",
]

ErrorHandling = bool | str | type[Exception] | tuple[type[Exception], ...] | Callable[[Exception], str]


class MultipleStructuredOutputsError(StructuredOutputValidationError):
    """The model gave several answers in one reply."""


class Verdict(ModelResponse[Any]):
    """A response that says whether it holds an accepted answer, or one that goes back for another try."""

    accepted: bool = False
    rejected: Exception | None = None


class _Strategy(Generic[T]):
    def __init__(self, schema: Any, handle_errors: ErrorHandling) -> None:
        self.schema, self.handle_errors = schema, handle_errors

    def _choose(self, model: BaseChatModel, with_tools: bool) -> "_Strategy[T]":
        return self

    def _request(self, tools: list[Any], tool_choice: Any) -> JSON:
        """The arguments for `bind_tools`."""
        raise NotImplementedError

    def _read(self, reply: AIMessage) -> Verdict:
        raise NotImplementedError

    def _accept(self, messages: list[BaseMessage], answer: Any) -> Verdict:
        verdict = Verdict(messages, answer)
        verdict.accepted = True
        return verdict

    def _reject(self, reply: AIMessage, error: Exception, calls: list[Any]) -> Verdict:
        handling = self.handle_errors
        by_type = isinstance(handling, type | tuple)
        if not handling or (isinstance(handling, type | tuple) and not isinstance(error, handling)):
            raise error
        text = f"Error: {error} Please fix this and answer again."
        if not by_type and handling is not True:
            text = handling(error) if callable(handling) else handling  # type: ignore[assignment]
        told: list[BaseMessage] = [
            ToolMessage(text, tool_call_id=call["id"], name=call["name"], status="error") for call in calls
        ]
        verdict = Verdict([reply, *(told or [correction(text)])])
        verdict.rejected = error
        return verdict


class ToolStrategy(_Strategy[T]):
    """The model answers by calling a tool named after the schema; a union gives one tool for each member.

    Args:
        schema: A Pydantic model, dataclass, `TypedDict`, JSON Schema, or a union of them.
        tool_message_content: The text of the `ToolMessage` that closes the run.
        handle_errors: What a bad answer leads to: `True` tells the model why, a text or a function of the error
            words that, exception types limit it to those, and `False` raises.
    """

    def __init__(
        self, schema: Any, *, tool_message_content: str | None = None, handle_errors: ErrorHandling = True
    ) -> None:
        super().__init__(schema, handle_errors)
        self.tool_message_content = tool_message_content
        is_union = typing.get_origin(schema) in (typing.Union, types.UnionType)
        formats = [AnswerFormat(member) for member in (typing.get_args(schema) if is_union else [schema])]
        if len({answer.tool.name for answer in formats}) < len(formats):
            formats = [AnswerFormat(schema)]
        self._formats = {answer.tool.name: answer for answer in formats}

    def _request(self, tools: list[Any], tool_choice: Any) -> JSON:
        choice = "any" if tool_choice in (None, "auto") else tool_choice
        return {"tools": [*tools, *(answer.tool for answer in self._formats.values())], "tool_choice": choice}

    def _read(self, reply: AIMessage) -> Verdict:
        calls: list[Any] = [call for call in all_calls(reply) if call["name"] in self._formats]
        if not calls:
            if all_calls(reply) or reply.response_metadata.get("paused"):
                return Verdict([reply])
            why = f"Give the final answer by calling {' or '.join(self._formats)}."
            return self._reject(reply, StructuredOutputValidationError(why, reply), [])
        if len(calls) > 1:
            why = f"Give one final answer, not {len(calls)} ({', '.join(call['name'] for call in calls)})."
            return self._reject(reply, MultipleStructuredOutputsError(why, reply), calls)
        call, answer_format = calls[0], self._formats[calls[0]["name"]]
        try:
            if "error" in call:
                raise ValueError(call["error"].rstrip("."))
            answer = answer_format.from_arguments(call["args"])
        except ValueError as error:
            return self._reject(reply, answer_format.refusal(str(error), reply), calls)
        text = self.tool_message_content or f"Returning structured response: {answer}"
        return self._accept([reply, ToolMessage(text, tool_call_id=call["id"], name=call["name"])], answer)


class ProviderStrategy(_Strategy[T]):
    """The provider holds the model's text to the schema. `handle_errors` is as for `ToolStrategy`."""

    def __init__(self, schema: Any, *, strict: bool | None = None, handle_errors: ErrorHandling = True) -> None:
        super().__init__(schema, handle_errors)
        self._format = AnswerFormat(schema, strict)

    def _request(self, tools: list[Any], tool_choice: Any) -> JSON:
        return {"tools": tools, "tool_choice": tool_choice, "response_format": self._format.schema}

    def _read(self, reply: AIMessage) -> Verdict:
        if all_calls(reply) or reply.response_metadata.get("paused"):
            return Verdict([reply])
        try:
            return self._accept([reply], self._format.from_text(reply))
        except StructuredOutputValidationError as error:
            return self._reject(reply, error, [])


class AutoStrategy(_Strategy[T]):
    """`ProviderStrategy` if the model that finally takes the call supports it, and otherwise `ToolStrategy`."""

    def __init__(self, schema: Any) -> None:
        super().__init__(schema, True)
        self._native, self._by_tool = ProviderStrategy[T](schema), ToolStrategy[T](schema)

    def _choose(self, model: BaseChatModel, with_tools: bool) -> _Strategy[T]:
        return self._native if self._native._format.is_native_on(model, with_tools) else self._by_tool


def as_strategy(response_format: Any) -> _Strategy[Any] | None:
    """The strategy that a `response_format` stands for."""
    if response_format is None or isinstance(response_format, _Strategy):
        return response_format
    return AutoStrategy(response_format)
