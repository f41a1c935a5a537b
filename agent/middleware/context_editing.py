"""Shortens what the model is sent, and leaves the stored history as it is."""

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from toolcall import AIMessage, BaseMessage, BaseTool, ToolMessage
from toolcall.messages import count_tokens_approximately

from ..hooks.middleware import AgentMiddleware, inline, require_tools
from ..hooks.requests import ModelRequest
from ._settings import function, one_of, tool_names, whole

TokenCounter = Callable[[list[BaseMessage]], int]


class ContextEdit(Protocol):
    """One way to shorten a request."""

    def apply(self, messages: list[BaseMessage], *, count_tokens: TokenCounter) -> None:
        """Change `messages`, a list of shallow copies, in place."""


@dataclass
class ClearToolUsesEdit:
    """Blanks old tool results, the oldest first.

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
        for setting in ("trigger", "clear_at_least", "keep"):
            whole(setting, getattr(self, setting))
        self.exclude_tools = tool_names("exclude_tools", self.exclude_tools)

    def apply(self, messages: list[BaseMessage], *, count_tokens: TokenCounter) -> None:
        """Blank results in `messages`."""
        if count_tokens(messages) <= self.trigger:
            return
        calls: dict[str, tuple[AIMessage, str]] = {}
        results = []
        for message in messages:
            if isinstance(message, AIMessage):
                made: list[Any] = [*message.tool_calls, *message.invalid_tool_calls]
                calls |= {call["id"]: (message, call["name"]) for call in made}
            elif isinstance(message, ToolMessage) and message.tool_call_id in calls:
                results.append((message, *calls[message.tool_call_id]))
        freed = 0
        for result, reply, name in results[: max(len(results) - self.keep, 0)]:
            if name in self.exclude_tools:
                continue
            before = count_tokens([reply, result]) if self.clear_at_least else 0
            self._clear(reply, result)
            if self.clear_at_least and (freed := freed + before - count_tokens([reply, result])) >= self.clear_at_least:
                return

    def _clear(self, reply: AIMessage, result: ToolMessage) -> None:
        def emptied(calls: list[Any], empty: Any) -> list[Any]:
            return [{**call, "args": empty} if call["id"] == result.tool_call_id else call for call in calls]

        result.content, result.artifact = self.placeholder, None
        if self.clear_tool_inputs:
            reply.tool_calls = emptied(reply.tool_calls, {})
            reply.invalid_tool_calls = emptied(reply.invalid_tool_calls, "{}")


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
        if one_of("token_count_method", token_count_method, "approximate", "model") == "model" and not token_counter:
            raise ValueError('token_count_method="model" needs a token_counter, as models here have no tokenizer.')
        self.token_counter = function("token_counter", token_counter) or count_tokens_approximately
        given: Any = [ClearToolUsesEdit()] if edits is None else edits
        self.edits: list[Any] = list(given) if isinstance(given, Iterable) else [None]
        if not all(hasattr(edit, "apply") and not isinstance(edit, type) for edit in self.edits):
            raise TypeError(f"edits is a list such as [ClearToolUsesEdit()], not {edits!r:.80}.")

    def check_tools(self, tools: Sequence[BaseTool]) -> None:
        """A misspelt name would have its results cleared."""
        for edit in self.edits:
            require_tools(f"{self.name}'s exclude_tools", getattr(edit, "exclude_tools", ()), tools)

    @inline
    async def wrap_model_call(self, request: ModelRequest, handler: Callable[..., Any]) -> Any:
        """Send edited copies."""
        return await handler(request.override(messages=await request.runtime.call(self._edited, request.messages)))

    def _edited(self, messages: list[BaseMessage]) -> list[BaseMessage]:
        copies = [copy.copy(message) for message in messages]
        for edit in self.edits:
            edit.apply(copies, count_tokens=self.token_counter)
        return copies
