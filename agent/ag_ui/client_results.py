"""What happens to a client's results before the run that its request asks for."""

from collections.abc import Callable, Collection, Iterable
from typing import Any

from toolcall import ToolMessage
from toolcall._internal.mode import ASYNC
from toolcall._internal.runnable import Config

from ..agent import Agent, runner_of
from ..hooks.channel import Channel
from ..hooks.middleware import AgentMiddleware, inline
from ..hooks.pauses import Pause, entered
from ..hooks.requests import Command, ToolCallRequest
from ..loop.invocation import Invocation
from ..loop.runner import Runner
from ..threads.steps import TOOLS
from .client_tools.middleware import ClientTools
from .thread import StoredThread, with_middleware


async def check_results(agent: Agent, results: Iterable[ToolMessage], config: Config, context: Any) -> None:
    """Raise if a filter refuses a result, and store nothing. Inside the run, that would end the call for good."""
    run = Invocation(agent, config, context, Channel(), ASYNC).new_run(runner_of(agent).threads.unstored_log())
    with entered(run.scope("input")):
        await run.admit.update({"messages": list(results)})


async def finish_calls(
    agent: Agent, tools: ClientTools, call_ids: Collection[str], thread: StoredThread, config: Config, context: Any
) -> None:
    """Take the results of these calls through the wrappers. No other tool runs, and neither does the model."""
    limited = with_middleware(agent, [_OnlyCalls(call_ids), *agent.stack.middleware, tools])
    limited.interrupt_after = (str(TOOLS),)
    answers = {pause_id: True for call_id, pause_id in thread.awaited_results.items() if call_id in call_ids}
    # There is no pause left to answer if an earlier request failed in a wrapper.
    input = Command(resume=answers) if answers else None
    await Runner(limited, runner_of(agent).threads).run(input, config, context, Channel(), ASYNC)


class _OnlyCalls(AgentMiddleware[Any, Any]):
    """Leaves every other call open and untouched."""

    name = "ag_ui:only_calls"

    def __init__(self, call_ids: Collection[str]) -> None:
        self._call_ids = call_ids

    @inline
    async def screen_tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        if request.tool_call["id"] not in self._call_ids:
            raise Pause
        return await handler(request)
