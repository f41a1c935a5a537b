"""The tool that the model searches with."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from toolcall import BaseTool, ToolMessage
from toolcall.tools.deferred import ADDS_TOOLS, SearchTool

from ...hooks.runtime import CallRuntime
from .._settings import tool_names

Retriever = Callable[[str, Sequence[BaseTool]], Any]

# The key in a result's `additional_kwargs` that lists all that it found, even what was on offer already.
FOUND_TOOLS = "found_tools"

_SUMMARY_LENGTH = 200
_NOTHING_FOUND = "No tool matches. Try other words for the action or its object."


@dataclass(frozen=True)
class Search:
    """A search of the tools of one request.

    Attributes:
        searchable: The tools to search, by name.
        loaded: The names of those that the request already offers.
    """

    retriever: Retriever
    max_results: int
    searchable: Mapping[str, BaseTool] = field(default_factory=dict)
    loaded: Sequence[str] = ()

    def as_tool(self, name: str, description: str) -> BaseTool:
        """Return the tool that runs this search."""
        return SearchTool(name=name, description=description, func=self._run, idempotent=True)

    async def _run(self, query: str, runtime: CallRuntime) -> ToolMessage:
        ranked = await runtime.call(self.retriever, query, list(self.searchable.values()))
        found = self._best(ranked)
        added = [name for name in found if name not in self.loaded]
        return ToolMessage(
            self._listing(found),
            tool_call_id=runtime.tool_call_id or "",
            additional_kwargs={FOUND_TOOLS: found, ADDS_TOOLS: added},
        )

    def _best(self, ranked: Iterable[object]) -> list[str]:
        # A retriever with an index of its own may name tools that this request does not have.
        names = dict.fromkeys(tool_names("What a retriever returns", ranked))
        known = [name for name in names if name in self.searchable]
        return known[: self.max_results]

    def _listing(self, found: list[str]) -> str:
        if not found:
            return _NOTHING_FOUND
        lines = ["You can now call these tools:"]
        for name in found:
            first_line = (self.searchable[name].description or "").strip().partition("\n")[0]
            lines.append(f"- {name}: {first_line[:_SUMMARY_LENGTH]}")
        return "\n".join(lines)
