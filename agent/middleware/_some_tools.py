"""The `tools` setting that the tool wrappers share."""

from collections.abc import Iterable, Sequence
from typing import Any

from toolcall import BaseTool

from ..hooks.middleware import AgentMiddleware, require_tools
from ..hooks.requests import ToolCallRequest
from ._settings import tool_names


class ForSomeTools(AgentMiddleware[Any, Any]):
    """Covers all tools, or those that it names. They are part of its name, so that several can be stacked."""

    tool_names: list[str] | None = None

    def _narrow(self, tools: Iterable[BaseTool | str] | None) -> None:
        if tools is not None:
            self.tool_names = tool_names("tools", tools)
            self.name = f"{self.name}[{','.join(self.tool_names)}]"

    def check_tools(self, tools: Sequence[BaseTool]) -> None:
        """Refuse a name that is no tool's."""
        require_tools(f"{self.name}'s tools", self.tool_names or (), tools)

    def _is_for(self, request: ToolCallRequest) -> bool:
        return self.tool_names is None or request.tool_call["name"] in self.tool_names
