"""Bounds the number of tool calls."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from toolcall import BaseTool, ToolMessage

from ..hooks.middleware import inline, require_tools
from ..hooks.requests import ToolCallRequest
from ..hooks.runtime import Runtime
from ._limits import Limit
from .errors import LimitExceededError, ToolCallLimitExceededError


class ToolCallLimitMiddleware(Limit):
    """Gives calls over a limit an error result. They do not run, and no reviewer is asked about them.

    A reply's calls are counted in the order in which the model made them, each once however often it is tried.

    Args:
        tool_name: The tool to limit. By default all of them together.
        thread_limit: The most calls in a thread.
        run_limit: The most calls for one input, across its pauses.
        exit_behavior: What follows a refusal, once every call of the reply has its result. `"continue"` goes back
            to the model, `"end"` finishes with a reply that names the limit, and `"error"` raises
            `ToolCallLimitExceededError`.
    """

    _subject, _error, _exits = "Tool call", ToolCallLimitExceededError, ("continue", "end", "error")

    def __init__(
        self,
        *,
        tool_name: str | None = None,
        thread_limit: int | None = None,
        run_limit: int | None = None,
        exit_behavior: Literal["continue", "end", "error"] = "continue",
    ) -> None:
        super().__init__(thread_limit=thread_limit, run_limit=run_limit, exit_behavior=exit_behavior)  # type: ignore[arg-type]
        if not isinstance(tool_name, str | None):
            raise TypeError(f"tool_name is the name of one tool, not {tool_name!r:.80}.")
        self.tool_name = tool_name
        if tool_name is not None:
            self.name, self._subject = f"{self.name}[{tool_name}]", f"{tool_name!r} tool call"

    def check_tools(self, tools: Sequence[BaseTool]) -> None:
        """A misspelt name would limit nothing."""
        require_tools(f"{self.name}'s tool_name", [] if self.tool_name is None else [self.tool_name], tools)

    @inline
    async def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        """Refuse the call, or pass it on in a batch without the refused ones."""
        call, call_id = request.tool_call, request.runtime.tool_call_id
        limited = [sibling["id"] for sibling in request.batch if self.tool_name in (None, sibling["name"])]
        # An outer wrapper may have turned this call into one of the limited tool.
        own = [call_id] if self.tool_name in (None, call["name"], request.tool and request.tool.name) else []
        allowed = self._decide([*limited, *own], request)
        if own and not allowed[call_id]:
            request.runtime.notes(self, "run")["refused"] = True
            text = f"{self._reached(request.runtime)} This call was not run. Do not make it again."
            return ToolMessage(text, tool_call_id=call["id"], name=call["name"], status="error")
        refused = {sibling_id for sibling_id in limited if not allowed[sibling_id]}
        return await handler(request.override(batch=[c for c in request.batch if c["id"] not in refused]))

    screen_tool_call = wrap_tool_call  # Also before a reviewer is asked. A call is still counted once.

    def _decide(self, call_ids: list[Any], request: ToolCallRequest) -> dict[Any, bool]:
        """Whichever call of a batch comes first decides for all, and the decisions outlast a pause or a crash."""
        runtime, notes = request.runtime, request.runtime.notes(self, "run")
        with notes.lock:
            decided: dict[Any, bool] = notes.get("allowed", {})
            if new := [call_id for call_id in dict.fromkeys(call_ids) if call_id not in decided]:
                decided = {call["id"]: decided[call["id"]] for call in request.batch if call["id"] in decided}
                for call_id in new:
                    decided[call_id] = self._reached(runtime) is None
                    if decided[call_id]:
                        self._count(runtime, 1)
                notes["allowed"] = decided
        return decided

    def _stop(self, runtime: Runtime[Any]) -> LimitExceededError | None:
        stops = self.exit_behavior != "continue" and runtime.notes(self, "run").get("refused")
        error = self._reached(runtime) if stops else None
        if isinstance(error, ToolCallLimitExceededError):
            error.tool_name = self.tool_name
        return error
