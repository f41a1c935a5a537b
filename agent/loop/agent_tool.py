"""One agent as another's tool."""

from typing import Any

from toolcall import BaseTool
from toolcall._internal.concurrency import run_blocking
from toolcall._internal.mode import ASYNC, SYNC, Mode
from toolcall.tools import ToolRuntime

from ..hooks.channel import Channel
from .runner import Runner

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

    def __init__(self, runner: Runner, name: str | None, description: str | None, **settings: Any) -> None:
        agent = runner.agent
        name = name or agent.name
        if not name:
            raise ValueError("as_tool needs a name: pass name= here or to create_agent.")
        if agent.interrupt_before or agent.interrupt_after:
            raise ValueError("A tool cannot stop at interrupt_before or interrupt_after. Use interrupt() or approval.")
        super().__init__(name=name, description=description or f"Hand a task to the agent {name}.", **settings)
        self._runner = runner
        self.agent_tools = list(agent.tools_by_name.values())

    def _run(self, task: str, runtime: ToolRuntime = _NO_RUN) -> Any:
        return run_blocking(self._answer(task, runtime, SYNC))

    async def _arun(self, task: str, runtime: ToolRuntime = _NO_RUN) -> Any:
        return await self._answer(task, runtime, ASYNC)

    async def _answer(self, task: str, runtime: ToolRuntime, mode: Mode) -> Any:
        input = {"messages": task}
        state = await self._runner.run(input, runtime.config, runtime.context, Channel(), mode, as_tool=True)
        if "structured_response" in state:
            return state["structured_response"]
        return state["messages"][-1].text
