"""Finds the tools that a wire can define in mid-conversation, where adding one leaves the prompt's prefix as it was."""

from typing import NamedTuple

from ..tools.deferred import SearchTool
from .profile import common_facts
from .prompt import Prompt
from .wire_toolset import WireTool


class Deferred(NamedTuple):
    """Where the functions of a request are defined.

    Attributes:
        is_on: The model takes deferred tools, and a search tool is sent. It is so before anything has been found.
        up_front: The functions to define at the start of the prompt.
        by_result: The others, under the id of the call whose result adds them.
    """

    is_on: bool
    up_front: list[WireTool]
    by_result: dict[str, list[WireTool]]

    @property
    def tools(self) -> list[WireTool]:
        """The functions that are deferred."""
        return [tool for tools in self.by_result.values() for tool in tools]


def deferred_tools(prompt: Prompt) -> Deferred:
    """Defer each function to the first result that adds it.

    One stays up front if no result adds it, as after a summary, or if the conversation calls it before that result.
    """
    functions = prompt.tools.functions
    searches = _search_names(prompt)
    if not searches:
        return Deferred(False, functions, {})

    waiting = {tool.name: tool for tool in functions if tool.name not in searches and _can_wait(tool, prompt)}
    by_result: dict[str, list[WireTool]] = {}
    for role, results in prompt.turns:
        if role != "tool":
            continue
        for result in results:
            waiting.pop(result["name"], None)
        for result in results:
            added = [waiting.pop(name) for name in result.get("adds_tools", ()) if name in waiting]
            if added:
                by_result[result["id"]] = added

    names = {tool.name for tools in by_result.values() for tool in tools}
    return Deferred(True, [tool for tool in functions if tool.name not in names], by_result)


def _search_names(prompt: Prompt) -> set[str]:
    """Return the wire names of the search tools that are sent, or none if the model takes no deferred tools."""
    if not common_facts(prompt.profile).get("defers_tools"):
        return set()
    toolset = prompt.tools
    names = {toolset.wire_name(name) for name, tool in toolset.tools.items() if isinstance(tool, SearchTool)}
    return names.intersection(tool.name for tool in toolset.functions)


def _can_wait(tool: WireTool, prompt: Prompt) -> bool:
    # Anthropic refuses a cache mark on a deferred tool.
    return tool.name != prompt.tools.chosen and "cache_control" not in tool.extras
