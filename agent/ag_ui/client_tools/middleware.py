"""Tools that the client runs. The run pauses inside such a tool, and the request that has its result resumes it.

A result reaches the thread as what the tool returns. So it passes the wrappers and filters as any other does, and it
cannot become the result of a server's tool, or the answer to a question. The pause is answered with nothing but `True`.
"""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from toolcall import AIMessage, BaseMessage, BaseTool, ToolMessage
from toolcall.messages.types import all_calls

from ...hooks.middleware import AgentMiddleware, inline
from ...hooks.pauses import pause_on
from ...hooks.requests import ModelRequest, ToolCallRequest
from ...hooks.runtime import Runtime
from ...hooks.scope import require_scope
from ...loop.outputs import error_result
from ...threads.interrupts import Binding, Interrupt
from ...threads.state import ThreadState
from .names import ServerNames

_OWNER = "ag_ui:client_tools"
# The key of the run's note that names the client's tools which the latest reply could call.
_OFFERED = "offered"
# Starts the `asker` of a pause for a result, and the call's id follows. No filter and no other tool can write that.
_ASKER = f"{_OWNER}/"

logger = logging.getLogger("toolcall.agent.ag_ui")


class ClientTool(BaseTool):
    """A tool that a request has declared."""

    # Running it only asks, or passes on what the client has sent.
    idempotent = True

    def __init__(self, results: Mapping[str, ToolMessage], **settings: Any) -> None:
        super().__init__(**settings)
        self._results = results

    def _run(self, /, **arguments: Any) -> ToolMessage:
        scope = require_scope("A client's tool")
        call_id = scope.path.task
        if call_id in self._results:
            return self._results[call_id]

        # Each attempt asks anew, since a worker may have died between taking a result and storing it.
        state = scope.run.log.state
        interrupt_id = state.derive("client_tool", call_id, state.progress.attempts_at(call_id).started)
        value = {"type": "client_tool", "tool_call_id": call_id, "name": self.name}
        raise pause_on(scope, Interrupt(value, interrupt_id, binding=Binding(asker=_ASKER + call_id)))


class ClientTools(AgentMiddleware[Any, Any]):
    """Offers the tools of one request. It must be the innermost middleware, so that it sees all that the server offers.

    Args:
        results: What the request has for the open calls to the client's tools, by the call's id.
    """

    name = _OWNER

    def __init__(self, declared: Sequence[ClientTool], results: Mapping[str, ToolMessage]) -> None:
        self._declared = {tool.name: tool for tool in declared}
        self._results = results

    @inline
    async def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[..., Any]) -> Any:
        """Add the client's tools, except any whose name a wrapper has just given to one of the server's."""
        offered = self._without_clashes(request)
        notes = request.runtime.notes(self, "run")
        names = [tool.name for tool in offered]
        if names != notes.get(_OFFERED, []):
            notes[_OFFERED] = names
        return await handler(request.override(tools=[*request.tools, *offered]))

    def restore_tool(self, name: str, state: Any, runtime: Runtime[Any]) -> BaseTool | None:
        """Return a tool that an earlier request declared. This one need not have declared it again."""
        if not self._was_offered(name, runtime):
            return None
        return self._declared.get(name) or ClientTool(self._results, name=name, args_schema={"type": "object"})

    @inline
    async def screen_tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        """Keep a call that was meant for the client from a tool that a deploy has since given the same name."""
        call = request.tool_call
        if isinstance(request.tool, ClientTool) or not self._was_offered(call["name"], request.runtime):
            return await handler(request)
        return self._results.get(call["id"]) or error_result(
            call, "Error: The tool that was called is no longer there."
        )

    def _was_offered(self, name: str, runtime: Any) -> bool:
        return name in runtime.notes(self, "run").get(_OFFERED, ())

    def _without_clashes(self, request: ModelRequest[Any]) -> list[ClientTool]:
        if not self._declared:
            return []
        taken = ServerNames([*request.runtime.tools, *request.tools], request.response_format, request.model)
        clashes = [name for name in self._declared if name in taken]
        if clashes:
            logger.warning("The client's tools %s are not offered, as the server has such names.", clashes)
        return [tool for name, tool in self._declared.items() if name not in clashes]


def awaited_call(question: Interrupt) -> str | None:
    """Return the id of the call whose result this pause waits for, if it is for a client's tool."""
    asker = question.binding.get("asker", "")
    return asker.removeprefix(_ASKER) if asker.startswith(_ASKER) else None


def awaited_results(pending: Iterable[Interrupt], messages: Sequence[BaseMessage]) -> dict[str, str]:
    """Return the id of each pause for a client's result by its call's id, in the order of the calls."""
    interrupt_ids = {call_id: question.id for question in pending if (call_id := awaited_call(question))}
    if not interrupt_ids:
        return {}
    reply = next(message for message in reversed(messages) if isinstance(message, AIMessage))
    return {call["id"]: interrupt_ids[call["id"]] for call in all_calls(reply) if call["id"] in interrupt_ids}


def open_client_calls(state: ThreadState) -> dict[str, str]:
    """Return the tool's name for each call to a client's tool that has no result, by the call's id."""
    offered = state.notes["run"].get(_OWNER, {}).get(_OFFERED, ())
    unfinished = [call for call in state.open_calls() if call["id"] not in state.progress.results]
    return {call["id"]: call["name"] for call in unfinished if call["name"] in offered}


def sent_calls(state: ThreadState) -> set[str]:
    """Return the ids of the open calls that the client has been asked to run."""
    return {call_id for call_id in open_client_calls(state) if state.progress.attempts_at(call_id).started}
