"""A tool that middleware invokes itself. A wrapper's call goes to the last stage, as if it had used its handler."""

import threading
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from typing import Any, NoReturn

from toolcall import BaseTool, ToolMessage
from toolcall._internal.json import JSON
from toolcall._internal.mode import Mode
from toolcall.tools.compat_tools import stands_for_langchain_tool
from toolcall.tools.execution import keeping_value, on_return, resolve_arguments
from toolcall.tools.runtime import ToolRuntime
from toolcall.tools.supervision import Claim, ForeignTool

from ..hooks.pauses import within
from ..hooks.placeholders import reveal
from ..hooks.requests import ToolCallRequest
from ..hooks.scope import Scope
from ..threads.attempts import Attempts
from .outputs import Output, error_result, from_logged, with_text

CalledTool = BaseTool | ForeignTool
LastStage = Callable[..., Awaitable[Output]]


class NoValue(BaseException):
    """Ends a wrapper that wanted a function's own value, when there is none.

    A rejection, or a reviewer's response, must not be taken for that value, so `output` becomes the call's result.
    """

    def __init__(self, output: Output) -> None:
        super().__init__(output)
        self.output = output


def has_value(output: Output) -> bool:
    """Return whether `output` holds its function's own value, as `keeping_value` stores it."""
    artifact = getattr(output, "artifact", None)
    return isinstance(artifact, dict) and artifact.keys() == {"value"}


class DirectCalls:
    """The `Supervisor` of one call's wrappers.

    Attributes:
        reviewed_args: The arguments with which the call has passed its first review.
    """

    def __init__(
        self, request: ToolCallRequest, scope: Scope, is_gated: Callable[[str], bool], last_stage: LastStage
    ) -> None:
        self.reviewed_args: JSON | None = None
        self._request = request
        self._own_name = request.tool_call["name"]
        self._call_id = scope.path.task
        self._scope = scope
        self._is_gated = is_gated
        self._last_stage = last_stage
        self._inherited = self._attempts()

    def wants(self, tool: CalledTool, call_id: str | None) -> bool:
        """Return whether `tool` needs approval, or is being run for this call and so needs to be logged."""
        if self._overlooks(tool):
            return False
        return call_id == self._call_id or tool.name == self._own_name or self._is_gated(tool.name)

    def claim(self, tool: CalledTool, args: Any, call_id: str | None) -> Claim:
        """Say whether a call on a thread that has no context is these wrappers'. Only its id can prove that."""
        if self._overlooks(tool):
            return Claim.NOT_MINE
        if call_id == self._call_id:
            return Claim.MINE
        if not self._are_wrappers_running():
            return Claim.NOT_MINE
        if self._scope.run.is_strict and self._is_gated(tool.name):
            return Claim.MAYBE_MINE
        if call_id or not _is_among(tool, [self._request.tool]):
            return Claim.NOT_MINE
        if self._scope.run.is_strict:
            return Claim.MAYBE_MINE
        # A released program may make unrelated calls there, as the other requests of an async server do.
        if threading.current_thread() is threading.main_thread():
            return Claim.NOT_MINE
        if args == self.reviewed_args:
            return Claim.ALLOWED
        return Claim.MAYBE_MINE if self._is_gated(tool.name) else Claim.NOT_MINE

    def _overlooks(self, tool: CalledTool) -> bool:
        """A released program could not give an agent LangChain's tool, so its wrapper may run one for a stand-in."""
        if not isinstance(tool, ForeignTool) or self._scope.run.is_strict:
            return False
        known = [self._request.tool, *self._request.runtime.tools]
        return not _is_among(tool, filter(stands_for_langchain_tool, known))

    def _are_wrappers_running(self) -> bool:
        attempts = self._attempts()
        # An attempt that a crash left unfinished is not running now.
        return not attempts.is_unfinished or attempts == self._inherited

    def _attempts(self) -> Attempts:
        return self._scope.run.log.state.progress.attempts_at(self._call_id)

    async def run(
        self, tool: BaseTool, args: Any, call_id: str | None, runtime: ToolRuntime[Any, Any] | None, mode: Mode
    ) -> Any:
        """Do what `tool.invoke` would: return a `ToolMessage` for `call_id`, or the bare value if there is none."""
        if self._scope.has_returned and self._scope.run.is_strict:
            raise RuntimeError(
                f"A task that a wrapper started for an earlier call has invoked {tool.name}, and that call has ended. "
                "Give the task the whole tool call, with its id, and have the wrapper wait for the result."
            )
        wants_value = call_id is None
        if not self._inherited.returned:
            # The caller expects `ToolArgumentError`, and not an error result. A stored result needs no valid arguments.
            resolve_arguments(tool, reveal(self._scope.run, args), from_program=wants_value)

        returned: list[Any] = []
        request = replace(
            self._request,
            tool_call={**self._request.tool_call, "name": tool.name, "args": args},
            tool=on_return(keeping_value(tool), returned.append) if wants_value else tool,
            runtime=runtime or self._request.runtime,  # type: ignore[arg-type]
        )
        with within(self._scope):
            output = await mode.drive(self._last_stage(request, wants_value=wants_value), self._scope.run.mode)
        if not wants_value:
            return output
        if returned:
            return returned[-1][0] if tool.response_format == "content_and_artifact" else returned[-1]
        if isinstance(output, ToolMessage) and has_value(output):
            return output.artifact["value"]
        raise NoValue(self._as_own_result(output, tool))

    def _as_own_result(self, output: Output, tool: BaseTool) -> Output:
        """Return what the model is told when a wrapper has ended at a call of `tool` that gave `output`."""
        text = getattr(output, "text", "")
        own_outputs = [each.output for each in self._attempts().returned if each.tool_name == self._own_name]
        if own_outputs and own_outputs[-1] is not None:
            remark = f"\nA further call to {tool.name} gave: {text}"
            remarked: Output = with_text(from_logged(own_outputs[-1]), self._call_id, after=remark)
            return remarked
        if tool.name == self._own_name:
            return output
        reason = f"Error: {self._own_name} did not finish, since a call to {tool.name} beside it gave: {text}"
        return error_result(self._request.tool_call, reason)


class NoGatedCalls:
    """The `Supervisor` of a strict run's other hooks. There is no call there that a reviewer could be asked about.

    Args:
        has_hooks: The step runs middleware, for which a thread with no context may be working.
    """

    def __init__(self, is_gated: Callable[[str], bool], has_hooks: bool) -> None:
        self._is_gated = is_gated
        self._has_hooks = has_hooks

    def wants(self, tool: CalledTool, call_id: str | None) -> bool:
        """Return whether `tool` needs approval."""
        return self._is_gated(tool.name)

    def claim(self, tool: CalledTool, args: Any, call_id: str | None) -> Claim:
        """Say whether a call on a thread that has no context may be a hook's way round a gate."""
        return Claim.MAYBE_MINE if self._has_hooks and self._is_gated(tool.name) else Claim.NOT_MINE

    def run(self, tool: BaseTool, args: Any, call_id: str | None, runtime: Any, mode: Mode) -> NoReturn:
        """Refuse the call."""
        raise RuntimeError(
            f"{tool.name} needs approval, so a hook cannot invoke it. Add an AIMessage with the call, "
            'and return {"jump_to": "tools"}.'
        )


def _is_among(tool: CalledTool, tools: Iterable[BaseTool | None]) -> bool:
    known = [each for each in tools if each is not None]
    if isinstance(tool, ForeignTool):
        return any(each.name == tool.name for each in known)
    # A tool that is a method is a new object at each access.
    return any(each is tool or (tool.func is not None and each.func == tool.func) for each in known)
