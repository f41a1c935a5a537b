"""One connection to an MCP server. It has a thread and a loop of its own, so any thread or loop can use it."""

import asyncio
import atexit
import math
import os
import sys
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from .._internal.concurrency import start_thread
from .._internal.json import JSON

try:
    import anyio
    import httpx2
    import mcp_types as types
    from mcp import Client, MCPError, StdioServerParameters, stdio_client
    from mcp.client.streamable_http import streamable_http_client
    from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
    from mcp_types.methods import validate_server_result
except ImportError as error:
    raise ImportError(
        f"MCP tools need the 'mcp' extra ({error}). In a checkout of toolcall, run: pip install '.[mcp]'"
    ) from error

MAX_PAGES = 1000
_MAX_EVENT_BYTES = 32 * 2**20  # The SDK's 1 MiB would refuse a screenshot.
_GOODBYE_SECONDS = 2

Transport = AbstractAsyncContextManager[Any]


class NotRun(Exception):
    """The call was not sent, or the server turned it down."""


class InDoubt(Exception):
    """The call may have reached the server, and no result came back."""


def over_stdio(command: Sequence[str], env: Mapping[str, str] | None, cwd: Any) -> Transport:
    """A child process. Of this one's environment, the SDK passes on only such basics as `PATH` and `HOME`."""
    if os.name == "posix":  # On Windows the SDK's job object does the guard's work.
        guard = Path(__file__).with_name("guard.py")
        command = [sys.executable, "-I", "-S", str(guard), str(os.getpid()), *command]
    server = StdioServerParameters(command=command[0], args=list(command[1:]), env=dict(env or ()), cwd=cwd)
    return stdio_client(server, errlog=None)  # type: ignore[arg-type]  # A notebook's sys.stderr is not a file.


@asynccontextmanager
async def over_http(url: str, headers: Mapping[str, str] | None) -> AsyncIterator[Any]:
    """Streamable HTTP. Waits are bounded by the callers."""

    async def refuse_strangers(response: httpx2.Response) -> None:
        if response.status_code in (401, 403) and response.request.method == "POST":
            await response.aclose()  # The SDK would report it as any other failure of the server.
            raise httpx2.RequestError(f"HTTP {response.status_code}; check the credentials in headers=")

    async with (
        httpx2.AsyncClient(headers=headers, timeout=None, event_hooks={"response": [refuse_strangers]}) as http,
        streamable_http_client(
            url, http_client=http, max_sse_event_size=_MAX_EVENT_BYTES, keep_open_on_network_error=True
        ) as streams,
    ):
        yield streams


class Connection:
    """Starts to connect at once.

    Attributes:
        listed: Gives the server's tools. If it fails, it does so once the server has been stopped.
        ended: Done when nothing is left running.
        unreadable: Why each entry of the list that is not a tool was left out, by its name.
    """

    def __init__(self, transport: Callable[[], Transport], startup_timeout: float, is_child: bool) -> None:
        self.listed: Future[list[JSON]] = Future()
        self.listed.set_running_or_notify_cancel()
        self.unreadable: dict[str, str] = {}
        self._stop: Future[None] = Future()
        self._is_child, self._pid, self._usable = is_child, os.getpid(), False
        atexit.register(self._at_exit)
        self.ended = start_thread(lambda: self._work(transport, startup_timeout))

    def stop(self) -> Future[None]:
        """Begin to close, and give what to wait for."""
        self._usable = False
        with suppress(Exception):  # It has been asked already.
            self._stop.set_result(None)
        if os.getpid() != self._pid:  # A fork has no thread to wait for, and the server is its parent's.
            return self._stop
        return self.ended

    async def call(self, name: str, arguments: JSON, timeout: float | None) -> JSON:
        """The tool's result as the protocol spells it. Raises `NotRun` or `InDoubt`."""
        if not self._usable or os.getpid() != self._pid:
            raise NotRun("its server is not connected")
        sent = asyncio.wrap_future(asyncio.run_coroutine_threadsafe(self._call(name, arguments), self._loop))
        try:
            await asyncio.wait([sent], timeout=timeout)
        finally:
            late = sent.cancel()
        if late or sent.cancelled():
            raise InDoubt("its server did not answer in time" if late else "the connection was closed")
        return sent.result()

    async def _call(self, name: str, arguments: JSON) -> JSON:
        try:
            result = await self._client.call_tool(name, arguments)
        except (ConnectionClosedError, SessionNotFoundError) as error:
            if self._is_child or isinstance(error, SessionNotFoundError):
                self.stop()
            raise InDoubt(f"the connection to its server was lost ({explain(error)})") from error
        except Exception as error:
            # Any other error may be a gateway's, or come from a call that did run. Even INVALID_PARAMS may:
            # the SDK's servers give it for any ValidationError that a tool raises.
            refused = isinstance(error, MCPError) and error.code == types.URL_ELICITATION_REQUIRED
            raise (NotRun if refused else InDoubt)(explain(error)) from error
        return result.model_dump(mode="json", by_alias=True, exclude_none=True)

    def _at_exit(self) -> None:
        self.stop().result()

    def _work(self, transport: Callable[[], Transport], startup_timeout: float) -> None:
        failure: BaseException = TimeoutError(f"no answer in {startup_timeout:g} seconds; see startup_timeout=")
        try:
            asyncio.run(self._serve(transport, startup_timeout))
        except BaseException as error:
            failure = error
        self._usable = False
        atexit.unregister(self._at_exit)
        if not self.listed.done():
            self.listed.set_exception(failure)

    async def _serve(self, transport: Callable[[], Transport], startup_timeout: float) -> None:
        self._loop, stopping = asyncio.get_running_loop(), asyncio.wrap_future(self._stop)
        # The SDK shields its clean-up from a cancel scope, but not from asyncio's own cancellation.
        with anyio.move_on_after(startup_timeout) as scope:

            def wind_up(_: object) -> None:
                scope.deadline = self._loop.time() + (_GOODBYE_SECONDS if self.listed.done() else 0)

            stopping.add_done_callback(wind_up)
            # A result that fails its output schema still comes from a call that ran, so it is not thrown away.
            async with Client(transport(), middleware=[self._screen], validate_tool_results=False) as self._client:
                tools = await self._list()
                scope.deadline, self._usable = math.inf, True
                self.listed.set_result(tools)
                await asyncio.shield(stopping)
                wind_up(None)  # Again, in case it came just before the deadline was lifted.

    async def _list(self) -> list[JSON]:
        tools: list[JSON] = []
        cursor, seen = None, set[str]()
        while self._client.server_capabilities.tools is not None:
            page = await self._client.list_tools(cursor=cursor)
            tools += [tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in page.tools]
            if not (cursor := page.next_cursor):
                break
            if cursor in seen or len(seen) + 1 >= MAX_PAGES:
                raise ValueError(f"its list of tools has not ended after {len(seen) + 1} pages")
            seen.add(cursor)
        return tools

    async def _screen(self, message: Any, send: Any) -> Any:
        """Take faulty entries off a page of tools, since the SDK would refuse the whole page for one."""
        page = await send(message)
        if message.method != "tools/list" or not isinstance(page.get("tools"), list):
            return page
        version, kept = message.context.protocol_version, []
        validate_server_result(message.method, version, {**page, "tools": []})
        for entry in page["tools"]:
            try:
                validate_server_result(message.method, version, {**page, "tools": [entry]})
                kept.append(entry)
            except ValidationError as error:
                fault, name = error.errors()[0], entry.get("name") if isinstance(entry, dict) else entry
                self.unreadable[str(name)] = f"{'.'.join(map(str, fault['loc'][2:]))}: {fault['msg']}"
        return {**page, "tools": kept}


def explain(error: BaseException) -> str:
    """What went wrong, from within the SDK's exception groups."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, ConnectionClosedError) and error.__cause__:
        error = error.__cause__
    return f"{str(error) or type(error).__name__:.2000}"
