"""What a filter is told about the value that it sees, and `filter_message`, the form in which it sees only messages."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from toolcall import AIMessage, BaseMessage, HumanMessage, ToolMessage
from toolcall._internal.json import JSON
from toolcall._internal.mode import Mode

from .runtime import Runtime, arriving_messages, call_hook
from .texts import Skip, rewrite, texts_in, with_classes_of

FilterKind = Literal["message", "arguments", "edit", "error", "question", "review", "answer"]

_STRUCTURE = Skip(values_of={"type"}, keys=True)


@dataclass(frozen=True, slots=True)
class FilterContext:
    """Says what a value in `filter_logged` is.

    Attributes:
        kind: A `"message"`; the `"arguments"` that a wrapper gave a call, or those of a reviewer's `"edit"`, as a
            dict; the text of an `"error"`; or, in any shape, the value of a `"question"`, of a question that is a
            `"review"` of calls, or of the `"answer"` to one.
        tool_name: For arguments and edits, the tool that they are for.
        arriving: For a message of an input or an update, all the messages that came with it, unfiltered.
        questions: For an edit, the values of the pending interrupts, which the reviewer has seen.
    """

    kind: FilterKind
    runtime: Runtime[Any]
    tool_name: str = ""
    arriving: Sequence[BaseMessage] = ()
    questions: Sequence[Any] = ()


def check_filtered(filtered: Any, original: Any, label: str) -> None:
    """Raise unless a filter's result is the same kind of value as the one it was passed."""
    if isinstance(original, BaseMessage):
        fits = isinstance(filtered, BaseMessage) and filtered.type == original.type
    else:
        fits = isinstance(filtered, type(original))
    if not fits:
        raise TypeError(f"{label} must return None or a {type(original).__name__}, not {filtered!r:.80}.")


async def call_message_filter(
    function: Callable[..., Any], label: str, value: Any, context: FilterContext, mode: Mode
) -> Any:
    """Call a `filter_message` hook with `value` as a message, and return the filtered value or `None`."""
    if context.kind in ("question", "review"):
        return None
    filter_one = partial(_filter_as_message, function, label, context, mode)
    if context.kind == "answer":
        return await _filter_each_text(value, filter_one)
    return await filter_one(value)


async def _filter_each_text(answer: Any, filter_one: Callable[[str], Awaitable[str]]) -> Any:
    """Filter the strings and numbers of an answer. Its keys, and its `"type"`, are structure and not content."""
    filtered = {}
    for text in texts_in(answer, _STRUCTURE):
        if text not in filtered:
            filtered[text] = await filter_one(text)
    return with_classes_of(answer, rewrite(answer, filtered.__getitem__, _STRUCTURE))


async def _filter_as_message(
    function: Callable[..., Any], label: str, context: FilterContext, mode: Mode, value: Any
) -> Any:
    message = _as_message(value, context)
    token = arriving_messages.set(context.arriving)
    try:
        filtered = await call_hook(function, (message, context.runtime), mode)
    finally:
        arriving_messages.reset(token)

    if context.kind == "message":
        return filtered
    if filtered is None:
        filtered = message  # The hook may have edited it in place.
    check_filtered(filtered, message, label)
    if not isinstance(filtered, AIMessage):
        return str(filtered.text)
    if not filtered.tool_calls:
        return {}
    return filtered.tool_calls[0]["args"]


def context_of(message: BaseMessage, runtime: Runtime[Any]) -> FilterContext:
    """Return the context of what a `filter_message` hook was passed, for a middleware that offers both forms."""
    if message.additional_kwargs.get("written_by") == "reviewer":
        return FilterContext("edit", runtime, questions=message.additional_kwargs.get("shown", ()))
    return FilterContext("message", runtime, arriving=runtime.arriving)


def _as_message(value: Any, context: FilterContext) -> BaseMessage:
    match context.kind:
        case "message":
            message: BaseMessage = value
            return message
        case "arguments":
            return _as_reply(context.tool_name, value, {})
        case "edit":
            return _as_reply(context.tool_name, value, {"written_by": "reviewer", "shown": context.questions})
        case "error":
            return ToolMessage(value, tool_call_id="", status="error")
        case _:
            return HumanMessage(value)


def _as_reply(tool_name: str, args: JSON, about: JSON) -> AIMessage:
    call: Any = {"name": tool_name, "args": args, "id": "call"}
    return AIMessage(tool_calls=[call], additional_kwargs=about)
