"""Limits the number of tool calls."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from toolcall import BaseTool, ToolMessage

from ..hooks.calling import sync_or_async
from ..hooks.guards import expect_around_tools, mark_at_work
from ..hooks.hook import only_when_called
from ..hooks.middleware import require_tools
from ..hooks.requests import ToolCallRequest
from ..hooks.runtime import Runtime
from ._limits import Limit
from ._results import error_result
from .errors import LimitExceededError, ToolCallLimitExceededError

# The keys of a run's notes. Stored threads hold them, so they cannot change.
_ALLOWED = "allowed"  # For each call of the current batch, by id, whether it may run.
_REFUSED = "refused"  # Whether any call of the run has been refused.


class ToolCallLimitMiddleware(Limit):
    """Returns an error result for each call over a limit. They do not run, and no reviewer is asked about them.

    A reply's calls are counted in the order in which the model made them, each once however often it is tried.

    Args:
        tool_name: The tool to limit. By default all of them together.
        thread_limit: The most calls in a thread.
        run_limit: The most calls for one input, across its pauses.
        exit_behavior: What follows a refusal, once every call of the reply has its result. `"continue"` goes back
            to the model, `"end"` finishes with a reply that names the limit, and `"error"` raises
            `ToolCallLimitExceededError`.
    """

    _subject = "Tool call"
    _error_type = ToolCallLimitExceededError
    _exit_behaviors = ("continue", "end", "error")

    def __init__(
        self,
        *,
        tool_name: str | None = None,
        thread_limit: int | None = None,
        run_limit: int | None = None,
        exit_behavior: Literal["continue", "end", "error"] = "continue",
    ) -> None:
        super().__init__(
            thread_limit=thread_limit,
            run_limit=run_limit,
            exit_behavior=exit_behavior,  # type: ignore[arg-type]  # This limit also accepts "continue".
        )
        if not isinstance(tool_name, str | None):
            raise TypeError(f"tool_name is the name of one tool, not {tool_name!r:.80}.")
        self.tool_name = tool_name
        if tool_name is not None:
            self.name = f"{self.name}[{tool_name}]"
            self._subject = f"{tool_name!r} tool call"

    def check_tools(self, tools: Sequence[BaseTool]) -> None:
        """Raise if `tool_name` is not one of the agent's tools, since it would then limit nothing."""
        if self.tool_name is not None:
            require_tools(f"{self.name}'s tool_name", [self.tool_name], tools)

    @only_when_called
    def after_model(self, state: Any, runtime: Runtime[Any]) -> Any:
        """LangChain refuses calls here. This only checks that the tools step is going to."""
        expect_around_tools(self)

    @sync_or_async
    async def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        """Refuse the call, or pass it on in a batch without the refused ones."""
        mark_at_work(self)
        call_id = request.runtime.tool_call_id
        allowed = self._decide(request)
        if self._applies_to(request) and not allowed[call_id]:
            return self._refuse(request)
        if all(allowed.values()):
            return await handler(request)
        batch = [call for call in request.batch if allowed.get(call["id"], True)]
        return await handler(request.override(batch=batch))

    # The limit also applies before a reviewer is asked. A call is still counted once.
    screen_tool_call = wrap_tool_call

    def _applies_to_name(self, name: str) -> bool:
        return self.tool_name is None or self.tool_name == name

    def _applies_to(self, request: ToolCallRequest) -> bool:
        if self._applies_to_name(request.tool_call["name"]):
            return True
        return request.tool is not None and self._applies_to_name(request.tool.name)

    def _decide(self, request: ToolCallRequest) -> dict[str | None, bool]:
        """Return whether each call may run, and count those that are newly allowed.

        Whichever call of a batch arrives first decides for all, and the decisions survive a pause or a crash.
        """
        runtime = request.runtime
        notes = runtime.notes(self, "local")
        with notes.lock:
            stored: dict[str | None, bool] = notes.get(_ALLOWED, {})
            if runtime.tool_call_id in stored:
                return stored
            call_ids: list[str | None] = [call["id"] for call in request.batch if self._applies_to_name(call["name"])]
            if self._applies_to(request):
                # An outer wrapper may have redirected this call to the limited tool, so it may not be listed yet.
                call_ids.append(runtime.tool_call_id)
            undecided = [call_id for call_id in dict.fromkeys(call_ids) if call_id not in stored]
            if not undecided:
                return stored

            # Decisions about earlier batches are dropped, so that the note does not grow with the run.
            batch_ids: list[str | None] = [call["id"] for call in request.batch]
            allowed = {call_id: stored[call_id] for call_id in batch_ids if call_id in stored}
            for call_id in undecided:
                allowed[call_id] = self._limit_error(runtime) is None
                if allowed[call_id]:
                    self._add_to_counts(runtime, 1)
            notes[_ALLOWED] = allowed
            return allowed

    def _refuse(self, request: ToolCallRequest) -> ToolMessage:
        request.runtime.notes(self, "run")[_REFUSED] = True
        reason = self._limit_error(request.runtime)
        return error_result(request, f"{reason} This call was not run. Do not make it again.")

    def _reason_to_stop(self, runtime: Runtime[Any]) -> LimitExceededError | None:
        if self.exit_behavior == "continue":
            return None
        if not runtime.notes(self, "run").get(_REFUSED):
            return None
        error = self._limit_error(runtime)
        if isinstance(error, ToolCallLimitExceededError):
            error.tool_name = self.tool_name
        return error
