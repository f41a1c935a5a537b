"""The names that a client's tool may not have, because a model or a provider would take it for the server's."""

from collections.abc import Iterable, Iterator
from typing import Any

from toolcall import BaseTool
from toolcall._internal.json import JSON
from toolcall.tools.actions import actions_of
from toolcall.tools.declarations import MCP_APPROVAL, kind_of, name_of, names_in
from toolcall.tools.forms import as_tools
from toolcall.wire.names import alias

from ...hooks.requests import as_model
from ...loop.definition import with_nested_tools
from ...structured_output import as_strategy


class ServerNames:
    """The names of some tools, of their sub-agents' tools and of a structured answer's, in any spelling."""

    def __init__(self, tools: Iterable[Any], response_format: Any, model: Any) -> None:
        tools = list(tools)
        if strategy := as_strategy(response_format):
            chosen = strategy.for_model(as_model(model), with_tools=True)
            tools += chosen.bind_options([], None)["tools"]

        self._spellings = spellings_of(MCP_APPROVAL)
        for given in tools:
            for tool in as_tools([given]):
                self._spellings.update(*map(spellings_of, _names_of(tool)))

    def __contains__(self, name: str) -> bool:
        return not self._spellings.isdisjoint(spellings_of(name))


def spellings_of(name: str) -> set[str]:
    """Return a name, and the one that it is sent under to a provider that refuses it. Case tells no two apart."""
    return {name.casefold(), alias(name).casefold()}


def _names_of(tool: BaseTool | JSON) -> Iterator[str]:
    if isinstance(tool, BaseTool):
        yield from (each.name for each in with_nested_tools([tool]))
    else:
        yield from (kind_of(tool), name_of(tool), *names_in(tool), *actions_of(tool))
