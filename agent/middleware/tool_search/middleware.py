"""Decides which tools a request offers: the search tool, those that are never hidden, and those that were found."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from toolcall import AIMessage, BaseMessage, BaseTool, ToolMessage
from toolcall.tools.actions import declared_actions
from toolcall.tools.declarations import MCP_APPROVAL, names_in
from toolcall.tools.deferred import names_under
from toolcall.tools.forms import as_tools

from ...hooks.calling import sync_or_async
from ...hooks.middleware import AgentMiddleware, require_tools
from ...hooks.requests import ModelRequest
from .._settings import optional_function, tool_names, whole
from .._tool_choice import chosen_name
from .keywords import search_by_keywords
from .search import FOUND_TOOLS, Retriever, Search

_DESCRIPTION = (
    "Find more tools. Many are available besides those that you see, so search before you conclude that you cannot do "
    "something. The query is a few keywords for one action and its object, or a tool's name. You can then call the "
    "tools that are found."
)
# The key of a thread's note: the names of the found tools that are on offer. Stored threads hold it.
_LOADED = "loaded"


class ToolSearchMiddleware(AgentMiddleware[Any, Any]):
    """Hides tools until the model finds them with a search tool. What it finds stays on offer in that thread.

    Args:
        searchable_tools: The tools to hide. By default all of a request's.
        always_include: Tools that are never hidden, nor is one that is paired with a provider's declaration.
        retriever: `f(query, tools)`, sync or async, that returns tools or their names, the best first. By default
            it matches keywords.
        max_results: The most tools that one search finds.
        max_loaded: The most found tools to offer. Past it, those found or called longest ago are hidden again.
        search_tool_name: The search tool's name.
        search_tool_description: What the model is told about it. Say here what kinds of tools there are.
    """

    def __init__(
        self,
        *,
        searchable_tools: Iterable[BaseTool | str] | None = None,
        always_include: Iterable[BaseTool | str] | None = None,
        retriever: Retriever | None = None,
        max_results: int = 5,
        max_loaded: int = 50,
        search_tool_name: str = "tool_search",
        search_tool_description: str | None = None,
    ) -> None:
        if not isinstance(search_tool_name, str) or not search_tool_name:
            raise ValueError(f'search_tool_name must be a name such as "find_tools", not {search_tool_name!r:.80}.')
        self.searchable_tools = None if searchable_tools is None else tool_names("searchable_tools", searchable_tools)
        self.always_include = tool_names("always_include", always_include or ())
        self.max_loaded = whole("max_loaded", max_loaded, whole("max_results", max_results, 1))
        self.search_tool_name = search_tool_name
        self.search_tool_description = search_tool_description or _DESCRIPTION
        self._search = Search(optional_function("retriever", retriever) or search_by_keywords, max_results)
        # This makes the name known to other middleware. Each request gets one that searches that request's tools.
        self.tools = [self._search.as_tool(self.search_tool_name, self.search_tool_description)]

    def check_tools(self, tools: Sequence[BaseTool]) -> None:
        """Raise if a setting names a tool that the agent does not have."""
        require_tools(f"{self.name}'s searchable_tools", self.searchable_tools or (), tools)
        require_tools(f"{self.name}'s always_include", self.always_include, tools)

    @sync_or_async
    async def wrap_model_call(self, request: ModelRequest, handler: Callable[..., Any]) -> Any:
        """Offer the search tool in place of the tools that have not been found."""
        tools = [tool for tool in as_tools(request.tools) if _name_of(tool) != self.search_tool_name]
        searchable = self._searchable(tools)
        if not searchable:
            return await handler(request.override(tools=tools))

        loaded = self._load(request, searchable)
        search = replace(self._search, searchable=searchable, loaded=loaded)
        offered = [tool for tool in tools if _name_of(tool) not in searchable]
        offered.append(search.as_tool(self.search_tool_name, self.search_tool_description))
        # Found tools come last and keep their order, so that finding more changes as little of the prompt as it can.
        offered += [searchable[name] for name in loaded]
        chosen = chosen_name(request.tool_choice)
        if chosen in searchable and chosen not in loaded:
            offered.append(searchable[chosen])
        return await handler(request.override(tools=offered))

    def _searchable(self, tools: Sequence[Any]) -> dict[str, BaseTool]:
        """Return the tools that may be hidden, by name."""
        declared = [name for tool in tools if isinstance(tool, dict) for name in names_in(tool)]
        by_name = {tool.name: tool for tool in tools if isinstance(tool, BaseTool)}
        names = set(by_name if self.searchable_tools is None else self.searchable_tools)
        names.difference_update(self.always_include, declared, declared_actions(tools), [MCP_APPROVAL])
        return {name: tool for name, tool in by_name.items() if name in names}

    def _load(self, request: ModelRequest, searchable: Container[str]) -> list[str]:
        """Return the names of the found tools to offer. A note keeps them, since a summary removes the results."""
        notes = request.runtime.notes(self)
        noted = notes.get(_LOADED, [])
        uses = [*noted, *_uses(request.state["messages"])]
        uses = [name for name in uses if name in searchable]
        latest_first = list(dict.fromkeys(reversed(uses)))
        kept = set(latest_first[: self.max_loaded])
        loaded = [name for name in dict.fromkeys(uses) if name in kept]
        if loaded != noted:
            notes[_LOADED] = loaded
        return loaded


def _uses(messages: Iterable[BaseMessage]) -> Iterator[str]:
    """Yield a tool's name each time that it is found or called."""
    for message in messages:
        if isinstance(message, AIMessage):
            yield from (call["name"] for call in message.tool_calls)
        elif isinstance(message, ToolMessage):
            yield from names_under(FOUND_TOOLS, message)


def _name_of(tool: object) -> str | None:
    return tool.name if isinstance(tool, BaseTool) else None
