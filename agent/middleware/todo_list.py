"""Gives the model a list in which to plan its work."""

from collections.abc import Callable
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from toolcall import SystemMessage, ToolMessage, tool
from toolcall.messages.blocks import text_block
from toolcall.tools import ToolRuntime

from ..hooks.calling import sync_or_async
from ..hooks.middleware import AgentMiddleware
from ..hooks.requests import Command, ModelRequest
from ..threads.schema import AgentState

_TOOL_NAME = "write_todos"
_PROMPT = (
    f"For a task of several steps, keep a plan with the {_TOOL_NAME} tool. Mark a step in_progress when you start it, "
    "and completed as soon as it is done. Change the plan when you learn something new. A short task needs no plan."
)
_DESCRIPTION = "Replace your list of steps with this one. Give the whole list, and call this at most once in a reply."


class Todo(TypedDict):
    """One step of the plan."""

    content: str
    status: Literal["pending", "in_progress", "completed"]


class _PlanningState(AgentState):
    todos: NotRequired[list[Todo]]


class TodoListMiddleware(AgentMiddleware[Any, Any]):
    """Adds the tool `write_todos`, with which the model keeps a plan in the state key `"todos"`.

    Args:
        system_prompt: Added to the agent's, to say when to plan.
        tool_description: What the model is told about the tool.
    """

    state_schema = _PlanningState

    def __init__(self, *, system_prompt: str = _PROMPT, tool_description: str = _DESCRIPTION) -> None:
        self.system_prompt = system_prompt
        self.tool_description = tool_description
        self.tools = [tool(_write_todos, name=_TOOL_NAME, description=tool_description, idempotent=True)]

    @sync_or_async
    async def wrap_model_call(self, request: ModelRequest, handler: Callable[..., Any]) -> Any:
        """Add the instructions to the system prompt."""
        content = request.system_message.content if request.system_message else ""
        if isinstance(content, str):
            prompt = SystemMessage(f"{content}\n\n{self.system_prompt}" if content else self.system_prompt)
        else:
            prompt = SystemMessage([*content, text_block(f"\n\n{self.system_prompt}")])
        return await handler(request.override(system_message=prompt))


def _write_todos(todos: list[Todo], runtime: ToolRuntime) -> Command | ToolMessage:
    call_id = runtime.tool_call_id
    reply = next(message for message in reversed(runtime.state["messages"]) if message.type == "ai")
    writes = [call for call in reply.tool_calls if call["name"] == _TOOL_NAME]
    if len(writes) > 1:
        text = f"Error: each call to {_TOOL_NAME} replaces the whole list, so make only one. The list is unchanged."
        return ToolMessage(text, tool_call_id=call_id, status="error")
    result = ToolMessage(f"Updated todo list to {todos}", tool_call_id=call_id)
    return Command(update={"todos": todos, "messages": [result]})
