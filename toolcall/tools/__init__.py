"""Tools, and what they can ask of the run that calls them."""

from .base import BaseTool, ToolArgumentError, ToolException, tool
from .runtime import ToolRuntime

__all__ = ["BaseTool", "ToolArgumentError", "ToolException", "ToolRuntime", "tool"]
