"""The tools of an MCP server, as ordinary tools. Needs the `mcp` extra."""

import asyncio
import base64
import copy
import json
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar
from urllib.parse import urlsplit

from .._internal.concurrency import run_blocking
from .._internal.json import JSON, without_none
from .._internal.mode import Mode
from ..messages import ToolMessage
from ..messages.content import CHARSET, Block, text_block
from ..messages.types import printable
from ..tools import BaseTool, OutcomeUnknownError, ToolException, ToolRuntime
from ..tools.base import BoundFunction
from ..tools.schema import Validated
from .connection import Connection, InDoubt, NotRun, explain, over_http, over_stdio

T = TypeVar("T")

# Another kind of file would have the provider refuse every later request of the conversation.
_READABLE = ("image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf")
_TEXT_TYPES = ("application/json", "application/xml", "application/yaml")


class MCPTools:
    """A context manager, sync or async, that connects to one server and gives its tools as a list.

    The tools work from any thread or event loop until the block ends, and again if it is entered again.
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
        settings: Mapping[str, Mapping[str, Any]] | None = None,
    ) -> None:
        self._transport: Callable[[], Any]
        # A URL's path and a command's arguments may hold a secret, so messages show neither.
        if isinstance(server, str) and (url := urlsplit(server)).scheme in ("http", "https") and url.hostname:
            self._label, self._transport = url.netloc.rpartition("@")[2], partial(over_http, server, headers)
        elif server and isinstance(server, list | tuple):
            command = [os.fspath(word) for word in server]
            self._label, self._transport = command[0], partial(over_stdio, command, env, cwd)
        else:
            raise ValueError('An MCP server is an http(s) URL, or a command as a list: ["python", "server.py"].')
        self._is_child = not isinstance(server, str)
        if headers if self._is_child else env or cwd:
            raise ValueError("headers= goes with a URL, and env= and cwd= go with a command.")
        if not startup_timeout > 0:
            raise ValueError(f"startup_timeout must be a positive number of seconds, not {startup_timeout!r}.")
        self._prefix, self._timeout, self._startup_timeout = prefix, timeout, startup_timeout
        self._trust_hints, self._settings = trust_hints, dict(settings or ())
        for given in ({"timeout": timeout}, *self._settings.values()):
            BaseTool(**given)  # So that a wrong setting is not taken for a fault of the server's.
        self._connection: Connection | None = None
        self.skipped: dict[str, str] = {}

    def __repr__(self) -> str:
        return f"<MCP server {self._label!r}>"

    def __enter__(self) -> list[BaseTool]:
        return run_blocking(self._open(blocking=True))

    def __exit__(self, *exc_info: object) -> None:
        run_blocking(self._close(blocking=True))

    async def __aenter__(self) -> list[BaseTool]:
        return await self._open(blocking=False)

    async def __aexit__(self, *exc_info: object) -> None:
        await self._close(blocking=False)

    async def _open(self, blocking: bool) -> list[BaseTool]:
        if self._connection is not None:
            raise RuntimeError(f"{self!r} is already open. Share its tools, or make another MCPTools.")
        connection = self._connection = Connection(self._transport, self._startup_timeout, self._is_child)
        try:
            try:
                listed = await _result(connection.listed, blocking)
            except Exception as error:
                more = " Anything that it had to say is on stderr." if self._is_child else ""
                why = f"The MCP server {self._label!r} did not list its tools: {explain(error).rstrip('.')}.{more}"
                raise ConnectionError(printable(why)) from error
            return self._tools(listed, dict(connection.unreadable))
        except BaseException:
            await self._close(blocking)
            raise

    async def _close(self, blocking: bool) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            await _result(connection.stop(), blocking)

    def _tools(self, listed: list[JSON], skipped: dict[str, str]) -> list[BaseTool]:
        tools: dict[str, BaseTool] = {}
        for entry in listed:
            name, hints = entry["name"], entry.get("annotations", {})
            repeatable = hints.get("readOnlyHint", False) or hints.get("idempotentHint", False)
            settings = {
                "name": f"{self._prefix}_{name}" if self._prefix else name,
                "description": entry.get("description") or entry.get("title") or "",
                "args_schema": entry["inputSchema"],
                "idempotent": self._trust_hints and repeatable,
                "timeout": self._timeout,
            }
            tool = _ServerTool(self._send, name, hints, {**settings, **self._settings.get(name, {})})
            try:
                if not name or name in tools:
                    raise ValueError("its name is empty, or is that of an earlier tool")
                _ = tool.parameters
                tools[name] = tool
            except ValueError as error:
                skipped[name] = str(error.__cause__ or error)
        if unknown := self._settings.keys() - {*tools, *skipped}:
            raise ValueError(f"settings= names {min(unknown)!r}, but the tools of {self!r} are {list(tools)}.")
        self.skipped = skipped
        for name, why in skipped.items():
            warnings.warn(printable(f"The tool {name!r} of {self!r} was left out: {why}"), stacklevel=5)
        return list(tools.values())

    async def _send(self, name: str, arguments: JSON, timeout: float | None) -> JSON:
        if (connection := self._connection) is None:
            raise RuntimeError(f"{self!r} is closed. Use its tools inside the `with` block.")
        return await connection.call(name, arguments, timeout)


class _ServerTool(BaseTool):
    """One tool of a server. `annotations` has the server's hints, such as `destructiveHint`, trusted or not."""

    def __init__(self, send: Callable[..., Any], remote_name: str, annotations: JSON, settings: JSON) -> None:
        super().__init__(**settings)
        self._send, self._remote_name, self.annotations = send, remote_name, annotations

    async def _arun(self, /, **arguments: Any) -> Any:
        return await self.ainvoke(arguments)

    def _bind_arguments(self, arguments: Validated, runtime: ToolRuntime[Any, Any] | None, mode: Mode) -> BoundFunction:
        return partial(self._ask, arguments.json, bool(runtime and runtime.idempotency_key))

    async def _ask(self, arguments: JSON, in_agent: bool) -> ToolMessage | OutcomeUnknownError:
        # An agent keeps the time itself, and logs the call as in doubt, so its limit must come first.
        timeout = self.timeout and self.timeout + (1 if in_agent else 0)
        try:
            return _read_result(await self._send(self._remote_name, arguments, timeout))
        except NotRun as error:
            return ToolMessage(f"Error: {self.name} did not run: {error}", tool_call_id="", status="error")
        except InDoubt as error:
            unknown = OutcomeUnknownError(f"{self.name} gave no result: {error}")
            if in_agent:
                raise unknown from error
            return unknown

    async def _run_bound(self, function: BoundFunction, call_id: str | None, mode: Mode) -> Any:
        result = copy.copy(await mode.call(function))
        if isinstance(result, OutcomeUnknownError):
            if call_id is None:  # The caller may be an agent's tool, which must not be retried for this.
                raise result
            result = ToolMessage(f"Error: {result}", tool_call_id="", status="error")
        if call_id is not None:
            result.tool_call_id, result.name = call_id, self.name
            return result
        if result.status == "error":  # A bare value has no status, and must not pass for an answer.
            raise ToolException(result.text)
        return result.content


async def _result(future: Future[T], blocking: bool) -> T:
    return future.result() if blocking else await asyncio.wrap_future(future)


def _read_result(result: JSON) -> ToolMessage:
    blocks: list[Block] = []
    attachments = []
    content = [item for item in result["content"] if item["type"] != "text" or item["text"].strip()]
    for item in content:
        if (block := _block(item)) is None:
            attachments.append(item)
            kind = item.get("resource", item).get("mimeType", "unknown")
            block = text_block(f"[An attachment of type {kind}, which cannot be shown]")
        if block["type"] == "text" and blocks and blocks[-1]["type"] == "text":
            blocks[-1]["text"] += f"\n{block['text']}"
        else:
            blocks.append(block)
    structured = result.get("structuredContent")
    if structured is not None and not any(item["type"] == "text" for item in content):
        blocks.append(text_block(json.dumps(structured, ensure_ascii=False)))
    return ToolMessage(
        blocks,
        tool_call_id="",
        status="error" if result.get("isError") else "success",
        artifact=without_none(structured_content=structured, attachments=attachments or None) or None,
    )


def _block(item: JSON) -> Block | None:
    match item:
        case {"type": "text", "text": text}:
            return text_block(text)
        case {"type": "resource", "resource": {"uri": uri, "text": text}}:
            return text_block(f"[Resource {uri}]\n{text}")
        case {"type": "resource_link", "uri": uri, "name": name}:
            return text_block(f"[Link to {name}: {uri}] {item.get('description', '')}".rstrip())
        case {"data": data, "mimeType": kind} | {"resource": {"blob": data, "mimeType": kind}}:
            with suppress(ValueError, LookupError):
                return _file(base64.b64decode("".join(data.split()), validate=True), kind, item.get("resource"))
    return None


def _file(data: bytes, content_type: str, resource: JSON | None) -> Block | None:
    content_type = content_type.lower().replace(" ", "").replace("image/jpg", "image/jpeg")
    kind, charset = content_type.partition(";")[0], CHARSET.search(content_type)
    if resource and (kind.startswith("text/") or kind in _TEXT_TYPES):
        return text_block(f"[Resource {resource['uri']}]\n{data.decode(charset[1] if charset else 'utf-8-sig')}")
    if not data or kind not in _READABLE:
        return None
    encoded = base64.b64encode(data).decode()
    return {"type": "image" if kind.startswith("image/") else "file", "base64": encoded, "mime_type": kind}
