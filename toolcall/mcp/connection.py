"""One connection to an MCP server. It has a thread and a loop of its own, so any thread or loop can use it."""

import asyncio
import atexit
import math
import os
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Protocol

from .._internal.concurrency import start_thread
from .._internal.json import JSON
from .endpoints import Endpoint
from .listing import MalformedToolFilter, list_tools, to_protocol_json
from .sdk import URL_ELICITATION_REQUIRED, Client, ConnectionClosedError, MCPError, SessionNotFoundError, anyio

# How long an open connection gets to close in good order.
_SHUTDOWN_SECONDS = 2


class OnProgress(Protocol):
    """Listens to the progress of one call."""

    async def __call__(self, progress: float, total: float | None, message: str | None) -> None:
        """Take one report, on the connection's own thread."""


class NotRun(Exception):
    """The call was not sent, or the server turned it down."""


class InDoubt(Exception):
    """The call may have reached the server, and no result came back."""


class Connection:
    """Starts to connect as soon as it is made.

    Attributes:
        tools: A future for the server's list of tools. It fails only once the server has been stopped.
    """

    # These belong to the connection's own thread, which sets them before `_is_open`.
    _loop: asyncio.AbstractEventLoop
    _client: Client

    def __init__(self, endpoint: Endpoint, startup_timeout: float) -> None:
        self.tools: Future[list[JSON]] = Future()
        self.tools.set_running_or_notify_cancel()  # A waiter that is cancelled must not cancel the future.
        self._endpoint = endpoint
        self._startup_timeout = startup_timeout
        self._tool_filter = MalformedToolFilter()
        self._owner_pid = os.getpid()
        self._is_open = False
        self._stop_requested: Future[None] = Future()
        atexit.register(self._stop_and_wait)
        self._stopped = start_thread(self._run_thread)

    @property
    def malformed_tools(self) -> dict[str, str]:
        """What was wrong with each entry that was left out of `tools`, by its name."""
        return dict(self._tool_filter.removed)

    def stop(self) -> Future[None]:
        """Begin to close. Return a future that is done when nothing is left running."""
        self._is_open = False
        with suppress(InvalidStateError):  # It has been requested already.
            self._stop_requested.set_result(None)
        return self._stopped

    def _stop_and_wait(self) -> None:
        if os.getpid() == self._owner_pid:  # A forked child inherits the exit hooks.
            self.stop().result()

    async def call(self, name: str, arguments: JSON, timeout: float | None, on_progress: OnProgress | None) -> JSON:
        """Call a tool from any event loop, and return the protocol's result. Raises `NotRun` or `InDoubt`."""
        if not self.tools.done():  # A forked child connects at its first call.
            with suppress(Exception):
                await asyncio.wrap_future(self.tools)
        if not self._is_open:
            raise NotRun("its server is not connected")

        on_own_loop = asyncio.run_coroutine_threadsafe(self._call(name, arguments, on_progress), self._loop)
        answer = asyncio.wrap_future(on_own_loop)
        try:
            await asyncio.wait([answer], timeout=timeout)
        finally:
            was_pending = answer.cancel()

        if was_pending:
            raise InDoubt("its server did not answer in time")
        if answer.cancelled():
            raise InDoubt("the connection was closed")
        return answer.result()

    # The methods below run on the connection's own thread.

    async def _call(self, name: str, arguments: JSON, on_progress: OnProgress | None) -> JSON:
        try:
            result = await self._client.call_tool(name, arguments, progress_callback=on_progress)
        except (ConnectionClosedError, SessionNotFoundError) as error:
            # An HTTP server may be reached again, unless it has forgotten the session.
            if self._endpoint.is_child or isinstance(error, SessionNotFoundError):
                self.stop()
            raise InDoubt(f"the connection to its server was lost ({describe_error(error)})") from error
        except Exception as error:
            if isinstance(error, MCPError) and error.code == URL_ELICITATION_REQUIRED:
                raise NotRun(describe_error(error)) from error
            # Any other error may be a gateway's, or come from a call that did run. Even INVALID_PARAMS may:
            # the SDK's servers send it for any ValidationError that a tool raises.
            raise InDoubt(describe_error(error)) from error
        return to_protocol_json(result)

    def _run_thread(self) -> None:
        failure: BaseException
        try:
            asyncio.run(self._serve())
        except BaseException as error:
            failure = error
        else:
            failure = TimeoutError(f"no answer in {self._startup_timeout:g} seconds; see startup_timeout=")

        self._is_open = False
        atexit.unregister(self._stop_and_wait)
        if not self.tools.done():
            self.tools.set_exception(failure)

    async def _serve(self) -> None:
        """Connect, list the tools, and stay connected until `stop` is called."""
        self._loop = asyncio.get_running_loop()
        stop_requested = asyncio.wrap_future(self._stop_requested)

        # One cancel scope bounds both the start and the shutdown. The SDK shields its clean-up from such a scope,
        # but not from asyncio's own cancellation.
        with anyio.move_on_after(self._startup_timeout) as scope:
            stop_requested.add_done_callback(lambda _: self._set_shutdown_deadline(scope))
            # A result that fails its output schema still comes from a call that ran, so it is not thrown away.
            client = Client(self._endpoint.transport(), middleware=[self._tool_filter], validate_tool_results=False)
            async with client as self._client:
                tools = await list_tools(self._client)
                scope.deadline = math.inf
                self._is_open = True
                self.tools.set_result(tools)

                await asyncio.shield(stop_requested)
                # Again, in case the request came just before the deadline was lifted.
                self._set_shutdown_deadline(scope)

    def _set_shutdown_deadline(self, scope: anyio.CancelScope) -> None:
        has_started = self.tools.done()
        grace = _SHUTDOWN_SECONDS if has_started else 0
        scope.deadline = self._loop.time() + grace


def describe_error(error: BaseException) -> str:
    """Return what went wrong, looking inside the SDK's exception groups."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, ConnectionClosedError) and error.__cause__:
        error = error.__cause__
    text = str(error) or type(error).__name__
    return text[:2000]
