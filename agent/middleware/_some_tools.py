"""The `tools` setting that the tool wrappers share."""

from collections.abc import Iterable, Sequence
from typing import Any

from toolcall import BaseTool

from ..hooks.middleware import AgentMiddleware, require_tools
from ..hooks.requests import ToolCallRequest
from ._settings import tool_names


class ForSomeTools(AgentMiddleware[Any, Any]):
    """Middleware that applies to every tool, or only to the named ones."""

    tool_names: list[str] | None = None

    def _restrict_to(self, tools: Iterable[BaseTool | str] | None) -> None:
        if tools is None:
            return
        self.tool_names = tool_names("tools", tools)
        # Names must be unique in an agent, so this lets it have several instances.
        listed = ",".join(self.tool_names)
        self.name = f"{self.name}[{listed}]"

    def check_tools(self, tools: Sequence[BaseTool]) -> None:
        """Raise if the `tools` setting names a tool that the agent does not have."""
        require_tools(f"{self.name}'s tools", self.tool_names or (), tools)

    def _applies_to(self, request: ToolCallRequest) -> bool:
        if self.tool_names is None:
            return True
        return request.tool_call["name"] in self.tool_names
