"""One agent as another's tool."""

from typing import TYPE_CHECKING, Any

from toolcall import BaseTool
from toolcall._internal.concurrency import run_blocking
from toolcall.tools import ToolRuntime

from .streaming import Channel

if TYPE_CHECKING:
    from ..agent import Agent

_NO_RUN: ToolRuntime = ToolRuntime()


class AgentTool(BaseTool):
    """Runs an agent on a task, with the caller's context and limits."""

    # After a crash it carries on from its own log, which pauses for whichever of its calls is in doubt.
    keeps_own_log = True
    args_schema = {
        "type": "object",
        "properties": {"task": {"type": "string", "description": "What to do, with everything needed to do it."}},
        "required": ["task"],
    }

    def __init__(self, agent: "Agent", name: str | None, description: str | None, **settings: Any) -> None:
        if not (name := name or agent.name):
            raise ValueError("as_tool needs a name: pass name= here or to create_agent.")
        if agent.interrupt_before or agent.interrupt_after:
            raise ValueError("A tool cannot stop at interrupt_before or interrupt_after. Use interrupt() or approval.")
        super().__init__(name=name, description=description or f"Hand a task to the agent {name}.", **settings)
        self._agent = agent

    def _run(self, task: str, runtime: ToolRuntime = _NO_RUN) -> Any:
        return run_blocking(self._answer(task, runtime, True))

    async def _arun(self, task: str, runtime: ToolRuntime = _NO_RUN) -> Any:
        return await self._answer(task, runtime, False)

    async def _answer(self, task: str, runtime: ToolRuntime, blocking: bool) -> Any:
        state = await self._agent._run({"messages": task}, runtime.config, runtime.context, Channel(), blocking, True)
        return state["structured_response"] if "structured_response" in state else state["messages"][-1].text
