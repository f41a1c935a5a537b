"""Connects to an MCP server, and turns its list into ordinary tools."""

import asyncio
import os
import warnings
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar

from .._internal.concurrency import run_blocking
from .._internal.forks import ProcessLocal
from .._internal.json import JSON
from .._internal.mode import ASYNC, SYNC, Mode
from ..messages.types import printable
from ..tools import BaseTool
from .connection import Connection, OnProgress, describe_error
from .endpoints import parse_endpoint
from .tool import ServerTool

T = TypeVar("T")


class MCPTools:
    """A context manager, sync or async, that connects to one server and returns its tools as a list.

    The tools work from any thread or event loop until the block ends, and again if it is entered again.
    A forked child makes a connection of its own at its first call.
    Entering raises `ConnectionError` if the server does not start or does not list its tools.

    Args:
        server: A command as a list, such as `["mcp-server-time"]`, or the URL of a streamable HTTP server.
        prefix: With `"git"`, the server's `status` is called `git_status`.
        env: Variables for the command, which inherits only such basics as `PATH` and `HOME`.
        cwd: Where the command runs.
        headers: Sent with every HTTP request.
        timeout: The seconds to wait for each call.
        startup_timeout: The seconds to wait for the list of tools.
        trust_hints: A tool is `idempotent` if the server says that it is, or that it only reads.
        progress: Send the server's reports of progress to an agent's `"custom"` stream.
        settings: `BaseTool` attributes by the server's name for a tool, such as `{"pay": {"idempotent": False}}`.

    Attributes:
        skipped: Why each tool that cannot be used was left out, by the server's name for it. Each is also a warning.
    """

    def __init__(
        self,
        server: str | Sequence[str | os.PathLike[str]],
        *,
        prefix: str = "",
        env: Mapping[str, str] | None = None,
        cwd: str | os.PathLike[str] | None = None,
        headers: Mapping[str, str] | None = None,
        timeout: float | None = 60,
        startup_timeout: float = 30,
        trust_hints: bool = True,
        progress: bool = True,
        settings: Mapping[str, Mapping[str, Any]] | None = None,
    ) -> None:
        self._endpoint = parse_endpoint(server, env, cwd, headers)
        if not startup_timeout > 0:
            raise ValueError(f"startup_timeout must be a positive number of seconds, not {startup_timeout!r}.")
        self._prefix = prefix
        self._timeout = timeout
        self._startup_timeout = startup_timeout
        self._trust_hints = trust_hints
        self._streams_progress = progress
        self._settings = dict(settings or ())
        self._connection: ProcessLocal[Connection] | None = None
        self.skipped: dict[str, str] = {}

        # Raise for a wrong setting now. Later it would be taken for a fault of the server's.
        BaseTool(timeout=timeout)
        for tool_settings in self._settings.values():
            BaseTool(**tool_settings)

    def __repr__(self) -> str:
        return f"<MCP server {self._endpoint.label!r}>"

    def __enter__(self) -> list[BaseTool]:
        return run_blocking(self._open(SYNC))

    def __exit__(self, *exc_info: object) -> None:
        run_blocking(self._close(SYNC))

    async def __aenter__(self) -> list[BaseTool]:
        return await self._open(ASYNC)

    async def __aexit__(self, *exc_info: object) -> None:
        await self._close(ASYNC)

    async def _open(self, mode: Mode) -> list[BaseTool]:
        if self._connection is not None:
            raise RuntimeError(f"{self!r} is already open. Share its tools, or make another MCPTools.")
        self._connection = ProcessLocal(partial(Connection, self._endpoint, self._startup_timeout))
        try:
            connection = self._connection.get()
            entries = await self._wait_for_list(connection, mode)
            tools = self._build_tools(entries, connection.malformed_tools)
            self._warn_of_skipped()
        except BaseException:
            await self._close(mode)
            raise
        return tools

    async def _close(self, mode: Mode) -> None:
        connection = self._connection.existing() if self._connection else None
        self._connection = None
        if connection is not None:
            await _wait_for(connection.stop(), mode)

    async def _wait_for_list(self, connection: Connection, mode: Mode) -> list[JSON]:
        try:
            return await _wait_for(connection.tools, mode)
        except Exception as error:
            reason = describe_error(error).rstrip(".")
            message = f"The MCP server {self._endpoint.label!r} did not list its tools: {reason}."
            if self._endpoint.is_child:
                message += " Anything that it had to say is on stderr."
            raise ConnectionError(printable(message)) from error

    def _build_tools(self, entries: list[JSON], malformed: dict[str, str]) -> list[BaseTool]:
        """Return a tool for each usable entry, and note the others in `skipped`."""
        tools: dict[str, BaseTool] = {}
        skipped = dict(malformed)
        for entry in entries:
            name = entry["name"]
            tool = self._build_tool(entry)
            if not name or name in tools:
                skipped[name] = "its name is empty, or is that of an earlier tool"
            elif (fault := _schema_fault(tool)) is not None:
                skipped[name] = fault
            else:
                tools[name] = tool

        unknown_names = self._settings.keys() - tools.keys() - skipped.keys()
        if unknown_names:
            raise ValueError(f"settings= names {min(unknown_names)!r}, but the tools of {self!r} are {list(tools)}.")
        self.skipped = skipped
        return list(tools.values())

    def _build_tool(self, entry: JSON) -> BaseTool:
        remote_name = entry["name"]
        hints = entry.get("annotations", {})
        is_repeatable = hints.get("readOnlyHint", False) or hints.get("idempotentHint", False)
        settings = {
            "name": f"{self._prefix}_{remote_name}" if self._prefix else remote_name,
            "description": entry.get("description") or entry.get("title") or "",
            "args_schema": entry["inputSchema"],
            "idempotent": self._trust_hints and is_repeatable,
            "timeout": self._timeout,
        }
        settings.update(self._settings.get(remote_name, {}))
        return ServerTool(self._send, remote_name, hints, settings, self._streams_progress)

    def _warn_of_skipped(self) -> None:
        for name, reason in self.skipped.items():
            message = printable(f"The tool {name!r} of {self!r} was left out: {reason}")
            warnings.warn(message, stacklevel=5)  # The user's `with` statement.

    async def _send(self, name: str, arguments: JSON, timeout: float | None, on_progress: OnProgress | None) -> JSON:
        # The connection is looked up at each call, so that the tools work again in a later `with` block.
        connection = self._connection
        if connection is None:
            raise RuntimeError(f"{self!r} is closed. Use its tools inside the `with` block.")
        return await connection.get().call(name, arguments, timeout, on_progress)


def _schema_fault(tool: BaseTool) -> str | None:
    """Return what is wrong with a tool's schema, or `None` if it can be used."""
    try:
        _ = tool.parameters  # The schema is checked when it is first read.
    except ValueError as error:
        return str(error.__cause__ or error)
    return None


async def _wait_for(future: Future[T], mode: Mode) -> T:
    if mode.blocking:
        return future.result()
    return await asyncio.wrap_future(future)
