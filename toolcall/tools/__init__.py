"""Tools, and what they can ask of the run that calls them."""

from .base import BaseTool, OutcomeUnknownError, ToolArgumentError, ToolException
from .decorator import tool
from .runtime import ToolRuntime

__all__ = ["BaseTool", "OutcomeUnknownError", "ToolArgumentError", "ToolException", "ToolRuntime", "tool"]
