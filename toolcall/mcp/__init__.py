"""The tools of an MCP server, as ordinary tools. Needs the `mcp` extra."""

from .server import MCPTools

__all__ = ["MCPTools"]
