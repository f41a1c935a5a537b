"""A tool that runs on an MCP server."""

import copy
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import partial
from typing import Any

from .._internal.json import JSON
from .._internal.mode import Mode
from ..messages import ToolMessage
from ..tools import BaseTool, OutcomeUnknownError, ToolException, ToolRuntime
from ..tools.base import BoundFunction
from ..tools.injection import Supplied
from ..tools.schema import Schema, Validated
from .connection import InDoubt, NotRun, OnProgress
from .progress import ProgressRuntime, ProgressStream
from .results import to_tool_message

# Takes the server's name for a tool, the arguments, a timeout and a listener. Returns the protocol's result.
Send = Callable[[str, JSON, float | None, OnProgress | None], Awaitable[JSON]]

# An agent times a call itself and logs it as in doubt, so the agent's limit must be reached first.
_EXTRA_SECONDS_IN_AGENT = 1


class ServerTool(BaseTool):
    """One tool of a server. `annotations` has the server's hints, such as `destructiveHint`, trusted or not."""

    def __init__(self, send: Send, remote_name: str, annotations: JSON, settings: JSON, streams_progress: bool) -> None:
        super().__init__(**settings)
        self._send = send
        self._remote_name = remote_name
        self._streams_progress = streams_progress
        self.annotations = annotations

    async def _arun(self, /, **arguments: Any) -> Any:
        return await self.ainvoke(arguments)

    def _undescribed_schema(self) -> Schema:
        # `_arun` takes any keyword, which says nothing of what the server takes.
        return Schema(self.args_schema)

    def _bind_arguments(
        self, arguments: Validated, runtime: ToolRuntime[Any, Any] | None, mode: Mode, supplied: Supplied
    ) -> BoundFunction:
        return partial(self._call_server, arguments.json, runtime)

    def _progress_listener(self, runtime: object) -> AbstractAsyncContextManager[OnProgress | None]:
        """The server is not asked for progress that nobody would read."""
        if self._streams_progress and isinstance(runtime, ProgressRuntime) and runtime.has_custom_reader():
            return ProgressStream(runtime, self.name).listening(self.timeout)
        return nullcontext()

    async def _call_server(
        self, arguments: JSON, runtime: ToolRuntime[Any, Any] | None
    ) -> ToolMessage | OutcomeUnknownError:
        """Return the result. An unknown outcome is raised for an agent, and otherwise returned for `_run_bound`."""
        in_agent = bool(runtime and runtime.idempotency_key)
        timeout = self.timeout
        if timeout and in_agent:
            timeout += _EXTRA_SECONDS_IN_AGENT
        try:
            async with self._progress_listener(runtime) as on_progress:
                result = await self._send(self._remote_name, arguments, timeout, on_progress)
        except NotRun as error:
            return _error_message(f"{self.name} did not run: {error}")
        except InDoubt as error:
            unknown = OutcomeUnknownError(f"{self.name} gave no result: {error}")
            if in_agent:
                raise unknown from error
            return unknown
        return to_tool_message(result)

    async def _run_bound(self, function: BoundFunction, call_id: str | None, mode: Mode) -> Any:
        outcome = copy.copy(await mode.call(function))
        if call_id is None:
            return _bare_value(outcome)

        if isinstance(outcome, OutcomeUnknownError):
            outcome = _error_message(str(outcome))
        outcome.tool_call_id = call_id
        outcome.name = self.name
        return outcome


def _bare_value(outcome: ToolMessage | OutcomeUnknownError) -> Any:
    """Return the content for a caller that passed only arguments. That has no status, so a failure is raised."""
    if isinstance(outcome, OutcomeUnknownError):
        raise outcome  # The caller may be an agent's tool, which must not be retried for this.
    if outcome.status == "error":
        raise ToolException(outcome.text)
    return outcome.content


def _error_message(reason: str) -> ToolMessage:
    return ToolMessage(f"Error: {reason}", tool_call_id="", status="error")
