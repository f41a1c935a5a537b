"""Tools, and what they can ask of the run that calls them."""

from .base import BaseTool, OutcomeUnknownError, ToolArgumentError, ToolException
from .compat_hints import InjectedState, InjectedStore, InjectedToolArg, InjectedToolCallId, RunnableConfig
from .compat_openai import convert_to_openai_tool
from .compat_tools import StructuredTool, Tool
from .decorator import tool
from .runtime import ToolRuntime

__all__ = [
    "BaseTool",
    "InjectedState",
    "InjectedStore",
    "InjectedToolArg",
    "InjectedToolCallId",
    "OutcomeUnknownError",
    "RunnableConfig",
    "StructuredTool",
    "Tool",
    "ToolArgumentError",
    "ToolException",
    "ToolRuntime",
    "convert_to_openai_tool",
    "tool",
]
