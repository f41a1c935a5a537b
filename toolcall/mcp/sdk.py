"""Imports the MCP SDK and what comes with it, so that a missing extra is reported in one place."""

try:
    import anyio
    import httpx2
    from mcp import Client, MCPError, StdioServerParameters, stdio_client
    from mcp.client.streamable_http import streamable_http_client
    from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
    from mcp_types import URL_ELICITATION_REQUIRED, ListToolsResult
    from mcp_types.methods import validate_server_result
except ImportError as error:
    raise ImportError(
        f"MCP tools need the 'mcp' extra ({error}). In a checkout of toolcall, run: pip install '.[mcp]'"
    ) from error

__all__ = [
    "URL_ELICITATION_REQUIRED",
    "Client",
    "ConnectionClosedError",
    "ListToolsResult",
    "MCPError",
    "SessionNotFoundError",
    "StdioServerParameters",
    "anyio",
    "httpx2",
    "stdio_client",
    "streamable_http_client",
    "validate_server_result",
]
