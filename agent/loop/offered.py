"""The tools that the last reply could call, which a `wrap_model_call` may have added to, narrowed or replaced.

The log holds their names. A function cannot be stored, so a resumed run has to ask middleware for those that are not
the agent's own.
"""

from collections.abc import Iterable
from typing import Any

from toolcall import BaseTool
from toolcall._internal.json import JSON
from toolcall._internal.mode import Mode
from toolcall.tools.forms import as_tools

from ..hooks.requests import ModelRequest
from ..hooks.runtime import Runtime
from ..hooks.stack import wrap
from ..threads.events import NoteWritten
from ..threads.log import ThreadLog
from ..threads.schema import detached
from .definition import Definition
from .model_request import as_response, build_request

Tools = dict[str, BaseTool]

# A note of the run lists the agent's tools that a wrapper replaced with its own of the same name.
_NOTE_OWNER = "model"
_REPLACED = "replaced_tools"


def by_name(tools: Iterable[BaseTool | JSON]) -> Tools:
    """Return the tools that can be run here, by name."""
    return {tool.name: tool for tool in tools if isinstance(tool, BaseTool)}


class _ReachedModel(BaseException):
    """Carries a request's tools out through the wrappers, in place of a reply."""

    def __init__(self, tools: Tools) -> None:
        self.tools = tools


class OfferedTools:
    """Carries the offered tools from a model step to the tools step after it."""

    def __init__(self, agent: Definition, log: ThreadLog, runtime: Runtime[Any], mode: Mode) -> None:
        self._agent = agent
        self._log = log
        self._runtime = runtime
        self._mode = mode
        self._in_memory: Tools = {}

    def remember(self, offered: Tools | None) -> list[str] | None:
        """Keep the tools of a new reply. Returns their names for the log, or `None` if they are the agent's own."""
        own = self._agent.tools_by_name
        self._in_memory = offered or {}
        replaced = [name for name, tool in self._in_memory.items() if own.get(name, tool) is not tool]
        if replaced != self._replaced_names():
            self._log.record(NoteWritten(_NOTE_OWNER, "run", _REPLACED, replaced))
        if offered is None or offered.keys() == own.keys():
            return None
        return list(offered)

    async def for_calls(self, calls: Iterable[Any]) -> Tools:
        """Return the offered tools, including each one that `calls` name."""
        lost = [call["name"] for call in calls if self._is_lost(call["name"])]
        if lost:
            await self._restore(lost)
        known = self._agent.tools_by_name | self._in_memory
        offered = self._log.state.offered
        if offered is None:
            return known
        return {name: known[name] for name in offered if name in known}

    def _replaced_names(self) -> list[str]:
        notes = self._log.state.notes["run"].get(_NOTE_OWNER, {})
        replaced = notes.get(_REPLACED) or []
        if replaced is True:  # An older log says only that some were.
            return list(self._agent.tools_by_name)
        return replaced

    def _is_lost(self, name: str) -> bool:
        """Whether this tool came from a wrapper, in a run that has since ended."""
        if name in self._in_memory:
            return False
        if name in self._agent.tools_by_name:
            return name in self._replaced_names()
        return name in (self._log.state.offered or ())

    async def _restore(self, names: list[str]) -> None:
        restored = {}
        for name in dict.fromkeys(names):
            if tool := await self._ask_restorers(name):
                restored[name] = tool
        if any(name not in restored for name in names):
            self._in_memory |= await self._rerun_wrappers()
        self._in_memory |= restored

    async def _ask_restorers(self, name: str) -> BaseTool | None:
        for hook in self._agent.stack.tool_restorers:
            state = detached(self._log.state.values)
            found = await hook.call(name, state, self._runtime, mode=self._mode)
            if found is None:
                continue
            tools = by_name(as_tools([found]))
            if name not in tools:
                raise TypeError(f"{hook.label} must return None or the tool named {name!r}, not {found!r:.80}.")
            return tools[name]
        return None

    async def _rerun_wrappers(self) -> Tools:
        """The only way left when no `restore_tool` knows a tool: run the wrappers again, and stop before the model."""

        async def stop(request: ModelRequest) -> None:
            raise _ReachedModel(by_name(as_tools(request.tools)))

        state = self._log.state
        messages = state.values["messages"]
        before_reply = messages[: messages.index(state.last_reply())]
        request = build_request(self._agent, {**state.values, "messages": before_reply}, self._runtime)
        handler = wrap(self._agent.stack.model_wrappers, stop, as_response, self._mode)
        try:
            await handler(request)
        except _ReachedModel as reached:
            return reached.tools
        return {}
