"""Shortens what the model is sent, and leaves the stored history as it is."""

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from toolcall import AIMessage, BaseMessage, BaseTool, ToolMessage
from toolcall.messages import count_tokens_approximately
from toolcall.messages.types import all_calls

from ..hooks.calling import sync_or_async
from ..hooks.middleware import AgentMiddleware, require_tools
from ..hooks.requests import ModelRequest
from ._settings import one_of, optional_function, tool_names, whole

TokenCounter = Callable[[list[BaseMessage]], int]


class ContextEdit(Protocol):
    """One way to shorten a request."""

    def apply(self, messages: list[BaseMessage], *, count_tokens: TokenCounter) -> None:
        """Change `messages`, a list of shallow copies, in place."""


@dataclass(slots=True)
class _ToolUse:
    """A tool's result, and the reply that made the call."""

    tool_name: str
    reply: AIMessage
    result: ToolMessage


@dataclass
class ClearToolUsesEdit:
    """Clears old tool results, the oldest first.

    Attributes:
        trigger: It acts when the messages have more tokens than this.
        clear_at_least: It stops once it has freed this many tokens. 0 clears all that it may.
        keep: How many of the latest results stay.
        clear_tool_inputs: Empty the arguments of the cleared calls too.
        exclude_tools: Tools whose results stay.
        placeholder: What a cleared result says.
    """

    trigger: int = 100_000
    clear_at_least: int = 0
    keep: int = 3
    clear_tool_inputs: bool = False
    exclude_tools: Sequence[str] = ()
    placeholder: str = "[cleared]"

    def __post_init__(self) -> None:
        whole("trigger", self.trigger)
        whole("clear_at_least", self.clear_at_least)
        whole("keep", self.keep)
        self.exclude_tools = tool_names("exclude_tools", self.exclude_tools)

    def apply(self, messages: list[BaseMessage], *, count_tokens: TokenCounter) -> None:
        """Clear the old results in `messages`."""
        if count_tokens(messages) <= self.trigger:
            return
        freed = 0
        for use in self._clearable(messages):
            if not self.clear_at_least:
                self._clear(use)
                continue
            tokens_before = count_tokens([use.reply, use.result])
            self._clear(use)
            freed += tokens_before - count_tokens([use.reply, use.result])
            if freed >= self.clear_at_least:
                return

    def _clearable(self, messages: list[BaseMessage]) -> list[_ToolUse]:
        uses = _tool_uses(messages)
        old_count = max(len(uses) - self.keep, 0)
        return [use for use in uses[:old_count] if use.tool_name not in self.exclude_tools]

    def _clear(self, use: _ToolUse) -> None:
        use.result.content = self.placeholder
        use.result.artifact = None
        if self.clear_tool_inputs:
            reply = use.reply
            call_id = use.result.tool_call_id
            reply.tool_calls = _with_arguments(reply.tool_calls, call_id, {})
            reply.invalid_tool_calls = _with_arguments(reply.invalid_tool_calls, call_id, "{}")


def _tool_uses(messages: list[BaseMessage]) -> list[_ToolUse]:
    """Pair each result with its call, in the order of the results."""
    calls: dict[str, tuple[str, AIMessage]] = {}
    uses = []
    for message in messages:
        if isinstance(message, AIMessage):
            for call in all_calls(message):
                calls[call["id"]] = (call["name"], message)
        elif isinstance(message, ToolMessage) and message.tool_call_id in calls:
            tool_name, reply = calls[message.tool_call_id]
            uses.append(_ToolUse(tool_name, reply, message))
    return uses


def _with_arguments(calls: list[Any], call_id: str, arguments: object) -> list[Any]:
    """Return `calls` with one call's arguments replaced. The originals are shared with the stored history."""
    return [{**call, "args": arguments} if call["id"] == call_id else call for call in calls]


class ContextEditingMiddleware(AgentMiddleware[Any, Any]):
    """Applies `edits` to each request's messages.

    Args:
        edits: By default one `ClearToolUsesEdit()`.
        token_count_method: `"approximate"` needs no tokenizer. `"model"` needs a `token_counter`.
        token_counter: Counts a list of messages.
    """

    def __init__(
        self,
        *,
        edits: Iterable[ContextEdit] | None = None,
        token_count_method: Literal["approximate", "model"] = "approximate",
        token_counter: TokenCounter | None = None,
    ) -> None:
        method = one_of("token_count_method", token_count_method, "approximate", "model")
        if method == "model" and not token_counter:
            raise ValueError('token_count_method="model" needs a token_counter, as models here have no tokenizer.')
        self.token_counter = optional_function("token_counter", token_counter) or count_tokens_approximately
        self.edits = _validated_edits(edits)

    def check_tools(self, tools: Sequence[BaseTool]) -> None:
        """Raise if `exclude_tools` has a misspelt name, since that tool's results would be cleared."""
        for edit in self.edits:
            excluded = getattr(edit, "exclude_tools", ())
            require_tools(f"{self.name}'s exclude_tools", excluded, tools)

    @sync_or_async
    async def wrap_model_call(self, request: ModelRequest, handler: Callable[..., Any]) -> Any:
        """Send edited copies of the messages."""
        messages = await request.runtime.call(self._edited_copies, request.messages)
        return await handler(request.override(messages=messages))

    def _edited_copies(self, messages: list[BaseMessage]) -> list[BaseMessage]:
        copies = [copy.copy(message) for message in messages]
        for edit in self.edits:
            edit.apply(copies, count_tokens=self.token_counter)
        return copies


def _validated_edits(edits: Iterable[ContextEdit] | None) -> list[ContextEdit]:
    if edits is None:
        return [ClearToolUsesEdit()]
    if isinstance(edits, Iterable):
        listed = list(edits)
        if all(map(_is_edit, listed)):
            return listed
    raise TypeError(f"edits is a list such as [ClearToolUsesEdit()], not {edits!r:.80}.")


def _is_edit(value: object) -> bool:
    return hasattr(value, "apply") and not isinstance(value, type)
