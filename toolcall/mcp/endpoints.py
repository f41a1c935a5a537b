"""The two ways to reach an MCP server: as a child process, or over HTTP."""

import os
import sys
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from .sdk import StdioServerParameters, httpx2, stdio_client, streamable_http_client

_MAX_EVENT_BYTES = 32 * 2**20  # The SDK's 1 MiB would refuse a screenshot.
_GUARD_SCRIPT = Path(__file__).with_name("guard.py")

# What the SDK's client connects through.
Transport = AbstractAsyncContextManager[Any]


@dataclass(frozen=True, repr=False)
class Endpoint:
    """Where a server is.

    Attributes:
        label: Its name in messages. A URL's path and a command's arguments may hold a secret, so it has neither.
        is_child: Whether it runs as a child of this process.
        transport: Returns a new transport to it.
    """

    label: str
    is_child: bool
    transport: Callable[[], Transport]


def parse_endpoint(
    server: str | Sequence[str | os.PathLike[str]],
    env: Mapping[str, str] | None,
    cwd: str | os.PathLike[str] | None,
    headers: Mapping[str, str] | None,
) -> Endpoint:
    """Return the endpoint for a URL or a command. Raises `ValueError` for anything else, or a misplaced option."""
    if isinstance(server, str) and _is_http_url(server):
        host = urlsplit(server).netloc.rpartition("@")[2]
        endpoint = Endpoint(host, is_child=False, transport=partial(_http_transport, server, headers))
        has_misplaced_option = bool(env or cwd)
    elif isinstance(server, list | tuple) and server:
        command = [os.fspath(word) for word in server]
        endpoint = Endpoint(command[0], is_child=True, transport=partial(_stdio_transport, command, env, cwd))
        has_misplaced_option = bool(headers)
    else:
        raise ValueError('An MCP server is an http(s) URL, or a command as a list: ["python", "server.py"].')

    if has_misplaced_option:
        raise ValueError("headers= goes with a URL, and env= and cwd= go with a command.")
    return endpoint


def _is_http_url(text: str) -> bool:
    url = urlsplit(text)
    return url.scheme in ("http", "https") and bool(url.hostname)


def _stdio_transport(command: list[str], env: Mapping[str, str] | None, cwd: Any) -> Transport:
    """Run the server as a child. Of this process's environment, the SDK passes on only basics such as `PATH`."""
    if os.name == "posix":  # On Windows the SDK's job object does the guard's work.
        guard = [sys.executable, "-I", "-S", str(_GUARD_SCRIPT), str(os.getpid())]
        command = guard + command
    program, *arguments = command
    parameters = StdioServerParameters(command=program, args=arguments, env=dict(env or ()), cwd=cwd)
    # With no `errlog` the child inherits the real stderr. A notebook's `sys.stderr` is not a file.
    return stdio_client(parameters, errlog=None)  # type: ignore[arg-type]


@asynccontextmanager
async def _http_transport(url: str, headers: Mapping[str, str] | None) -> AsyncIterator[Any]:
    """Connect over streamable HTTP. There is no timeout here, since each caller has its own."""
    hooks = {"response": [_raise_if_unauthorized]}
    async with httpx2.AsyncClient(headers=headers, timeout=None, event_hooks=hooks) as http:
        transport = streamable_http_client(
            url,
            http_client=http,
            max_sse_event_size=_MAX_EVENT_BYTES,
            keep_open_on_network_error=True,
        )
        async with transport as streams:
            yield streams


async def _raise_if_unauthorized(response: httpx2.Response) -> None:
    """Point to the credentials, where the SDK would report a refusal like any other failure of the server."""
    if response.status_code in (401, 403) and response.request.method == "POST":
        await response.aclose()
        raise httpx2.RequestError(f"HTTP {response.status_code}; check the credentials in headers=")
