"""The ways to have an agent finish with an answer that follows a schema."""

import types
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, overload

from typing_extensions import TypeForm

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
    """The model gave several answers in one reply. `tool_names` has the name of each."""

    tool_names: Sequence[str] = ()


class Verdict(ModelResponse[Any]):
    """A response that says whether it holds an accepted answer, or one that goes back for another try."""

    accepted: bool = False
    rejected: Exception | None = None


class Strategy(Generic[T]):
    """How the loop asks for a structured answer, and reads it. Users choose among the subclasses."""

    def __init__(self, schema: Any, handle_errors: ErrorHandling) -> None:
        self.schema = schema
        self.handle_errors = handle_errors

    def for_model(self, model: BaseChatModel, with_tools: bool) -> "Strategy[T]":
        """Return the strategy to use with the model that finally takes the call."""
        return self

    def bind_options(self, tools: list[Any], tool_choice: Any) -> JSON:
        """Return the arguments for `bind_tools`."""
        raise NotImplementedError

    def read(self, reply: AIMessage) -> Verdict:
        """Return the reply with its answer, or with the messages that ask for another."""
        raise NotImplementedError

    def _accept(self, messages: list[BaseMessage], answer: Any) -> Verdict:
        verdict = Verdict(messages, answer)
        verdict.accepted = True
        return verdict

    def _reject(self, reply: AIMessage, error: Exception, calls: list[Any]) -> Verdict:
        text = self._feedback(error)
        messages: list[BaseMessage] = [reply]
        for call in calls:
            messages.append(ToolMessage(text, tool_call_id=call["id"], name=call["name"], status="error"))
        if not calls:
            messages.append(correction(text))
        verdict = Verdict(messages)
        verdict.rejected = error
        return verdict

    def _feedback(self, error: Exception) -> str:
        """Return what the model is told about a bad answer, or raise `error` if it is not to be handled."""
        handling = self.handle_errors
        default = f"Error: {error} Please fix this and answer again."
        if not handling:
            raise error
        if handling is True:
            return default
        if isinstance(handling, type | tuple):
            if not isinstance(error, handling):
                raise error
            return default
        if callable(handling):
            return handling(error)
        return handling


class ToolStrategy(Strategy[T]):
    """The model answers by calling a tool named after the schema; a union gives one tool for each member.

    Args:
        schema: A Pydantic model, dataclass, `TypedDict`, JSON Schema, or a union of them.
        tool_message_content: The text of the `ToolMessage` that closes the run.
        handle_errors: What a bad answer leads to: `True` tells the model why, a text or a function of the error
            sets the wording, exception types limit this to those errors, and `False` raises.
    """

    @overload
    def __init__(
        self, schema: TypeForm[T], *, tool_message_content: str | None = None, handle_errors: ErrorHandling = True
    ) -> None: ...
    @overload
    def __init__(
        self, schema: Mapping[str, Any], *, tool_message_content: str | None = None, handle_errors: ErrorHandling = True
    ) -> None: ...
    def __init__(
        self, schema: Any, *, tool_message_content: str | None = None, handle_errors: ErrorHandling = True
    ) -> None:
        super().__init__(schema, handle_errors)
        self.tool_message_content = tool_message_content
        self._formats = {answer.tool.name: answer for answer in _formats_of(schema)}

    def bind_options(self, tools: list[Any], tool_choice: Any) -> JSON:
        """Add the answer's tools, and require a call."""
        if tool_choice in (None, "auto"):
            tool_choice = "any"
        answer_tools = [answer.tool for answer in self._formats.values()]
        return {"tools": tools + answer_tools, "tool_choice": tool_choice}

    def read(self, reply: AIMessage) -> Verdict:
        """Read the answer from the reply's one call to an answer tool."""
        calls: list[Any] = [call for call in all_calls(reply) if call["name"] in self._formats]
        if len(calls) == 1:
            return self._read_call(reply, calls[0])
        if calls:
            names = [call["name"] for call in calls]
            reason = f"Give one final answer, not {len(calls)} ({', '.join(names)})."
            several = MultipleStructuredOutputsError(reason, reply, tool_name=names[0])
            several.tool_names = names
            return self._reject(reply, several, calls)
        if _is_unfinished(reply):
            return Verdict([reply])
        reason = f"Give the final answer by calling {' or '.join(self._formats)}."
        error = StructuredOutputValidationError(reason, reply, tool_name=next(iter(self._formats)))
        return self._reject(reply, error, [])

    def _read_call(self, reply: AIMessage, call: Any) -> Verdict:
        answer_format = self._formats[call["name"]]
        if "error" in call:
            return self._reject(reply, answer_format.refusal(call["error"].rstrip("."), reply), [call])
        try:
            answer = answer_format.from_arguments(call["args"])
        except ValueError as error:
            refusal = answer_format.refusal(str(error), reply)
            refusal.__cause__ = error.__cause__ or error
            return self._reject(reply, refusal, [call])
        text = self.tool_message_content or f"Returning structured response: {answer}"
        result = ToolMessage(text, tool_call_id=call["id"], name=call["name"])
        return self._accept([reply, result], answer)


class ProviderStrategy(Strategy[T]):
    """The provider holds the model's text to the schema. `handle_errors` is as for `ToolStrategy`."""

    @overload
    def __init__(
        self, schema: TypeForm[T], *, strict: bool | None = None, handle_errors: ErrorHandling = True
    ) -> None: ...
    @overload
    def __init__(
        self, schema: Mapping[str, Any], *, strict: bool | None = None, handle_errors: ErrorHandling = True
    ) -> None: ...
    def __init__(self, schema: Any, *, strict: bool | None = None, handle_errors: ErrorHandling = True) -> None:
        super().__init__(schema, handle_errors)
        self._format = AnswerFormat(schema, strict)

    def bind_options(self, tools: list[Any], tool_choice: Any) -> JSON:
        """Add the schema as the response format."""
        return {"tools": tools, "tool_choice": tool_choice, "response_format": self._format.schema}

    def read(self, reply: AIMessage) -> Verdict:
        """Read the answer from the reply's text."""
        if _is_unfinished(reply):
            return Verdict([reply])
        try:
            return self._accept([reply], self._format.from_text(reply))
        except StructuredOutputValidationError as error:
            return self._reject(reply, error, [])


class AutoStrategy(Strategy[T]):
    """`ProviderStrategy` if the model that finally takes the call supports it, and otherwise `ToolStrategy`."""

    @overload
    def __init__(self, schema: TypeForm[T]) -> None: ...
    @overload
    def __init__(self, schema: Mapping[str, Any]) -> None: ...
    def __init__(self, schema: Any) -> None:
        super().__init__(schema, True)
        self._native = ProviderStrategy[T](schema)
        self._by_tool = ToolStrategy[T](schema)

    def for_model(self, model: BaseChatModel, with_tools: bool) -> Strategy[T]:
        """Return the strategy that this model supports."""
        if self._native._format.is_native_on(model, with_tools):
            return self._native
        return self._by_tool


def as_strategy(response_format: Any) -> Strategy[Any] | None:
    """Return the strategy that a `response_format` stands for."""
    if response_format is None or isinstance(response_format, Strategy):
        return response_format
    return AutoStrategy(response_format)


def _formats_of(schema: Any) -> list[AnswerFormat]:
    """Return a format for each member of a union, unless two of them would have the same name."""
    if typing.get_origin(schema) in (typing.Union, types.UnionType):
        formats = [AnswerFormat(member) for member in typing.get_args(schema)]
        names = {answer.tool.name for answer in formats}
        if len(names) == len(formats):
            return formats
    return [AnswerFormat(schema)]


def _is_unfinished(reply: AIMessage) -> bool:
    """Whether the model is still at work, so that no answer is due yet."""
    return bool(all_calls(reply) or reply.response_metadata.get("paused"))
