"""LangChain's earlier `AgentExecutor` interface, on the same loop."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from toolcall import AIMessage, BaseChatModel, BaseMessage, RemoveMessage, ToolMessage
from toolcall._internal.json import JSON
from toolcall._internal.mode import Mode
from toolcall._internal.runnable import Config, Runnable
from toolcall.messages.types import all_calls
from toolcall.tools.execution import on_return
from toolcall.tools.forms import ToolLike, as_tools

from ..agent import Agent
from ..hooks.bridge import Handler
from ..hooks.middleware import AgentMiddleware, hook_config, inline
from ..hooks.requests import ModelRequest, ToolCallRequest, as_model
from ..hooks.runtime import Runtime
from .prompts import ChatPromptTemplate, MessagesPlaceholder

SCRATCHPAD = "agent_scratchpad"
_EXECUTION = "toolcall_execution"
STOPPED = "Agent stopped due to iteration limit or time limit."


@dataclass(frozen=True)
class AgentAction:
    """One tool call among the intermediate steps. `log` is the text that came with it."""

    tool: str
    tool_input: Any
    log: str
    tool_call_id: str


@dataclass(frozen=True)
class ToolCallingAgent:
    """A model, its tools and a prompt, for an `AgentExecutor` to run."""

    model: BaseChatModel
    tools: list[Any]
    prompt: ChatPromptTemplate


def create_tool_calling_agent(
    model: BaseChatModel | str | None = None,
    tools: Iterable[ToolLike] = (),
    prompt: ChatPromptTemplate | None = None,
    *,
    llm: BaseChatModel | str | None = None,
) -> ToolCallingAgent:
    """The `agent` of an `AgentExecutor`. The prompt needs an `agent_scratchpad` placeholder. `llm` is `model`."""
    if not isinstance(prompt, ChatPromptTemplate):
        raise TypeError(f"prompt must come from ChatPromptTemplate.from_messages([...]), not be {prompt!r:.80}.")
    if not any(isinstance(part, MessagesPlaceholder) and part.variable_name == SCRATCHPAD for part in prompt.messages):
        raise ValueError(f'The prompt needs a place for calls and results: ("placeholder", "{{{SCRATCHPAD}}}").')
    return ToolCallingAgent(as_model(llm if model is None else model), as_tools(tools), prompt)


class AgentExecutor(Runnable):
    """Runs an agent from `create_tool_calling_agent`. `invoke({"input": ...})` gives the input and `"output"`.

    Args:
        agent: What to run.
        tools: The tools to run; by default the agent's.
        verbose: Print each reply and result.
        max_iterations: The most model calls. With `None`, only the config's `recursion_limit` ends a loop.
        return_intermediate_steps: Add `"intermediate_steps"`, a list of `(AgentAction, value)`.
        handle_parsing_errors: Has no effect: an invalid call always goes back to the model.
    """

    def __init__(
        self,
        agent: ToolCallingAgent,
        tools: Iterable[ToolLike] | None = None,
        *,
        verbose: bool = False,
        max_iterations: int | None = 15,
        return_intermediate_steps: bool = False,
        handle_parsing_errors: bool = True,
    ) -> None:
        if not isinstance(agent, ToolCallingAgent):
            raise TypeError("agent must come from create_tool_calling_agent. One from create_agent runs by itself.")
        self.agent, self.tools = agent, agent.tools if tools is None else as_tools(tools)
        self.verbose, self.max_iterations = verbose, max_iterations
        self.return_intermediate_steps = return_intermediate_steps
        self._loop = Agent(agent.model, self.tools, middleware=[_Scratchpad()])

    async def _invoke(self, input: Any, config: Config, options: JSON, mode: Mode) -> Any:
        if not isinstance(input, Mapping):
            raise TypeError(f'An AgentExecutor takes a dict, as in {{"input": "Hello"}}; not {input!r:.80}.')
        mark = RemoveMessage(SCRATCHPAD)
        prompt = self.agent.prompt.format_messages(**{**input, SCRATCHPAD: [mark]})
        at = prompt.index(mark)
        execution = _Execution(self, prompt[:at], prompt[at + 1 :], {})
        config = {"recursion_limit": None if self.max_iterations is None else 2 * self.max_iterations, **(config or {})}
        start = {"messages": [], "input": input}  # Inside a tool, the input tells one run's log from another's.
        messages = (await self._loop._invoke(start, config | {_EXECUTION: execution}, options, mode))["messages"]
        results = {
            m.tool_call_id: execution.values.get(m.tool_call_id, m.text) for m in messages if isinstance(m, ToolMessage)
        }
        last = messages[-1]
        output = {**input, "output": results[last.tool_call_id] if isinstance(last, ToolMessage) else last.text}
        if self.return_intermediate_steps:
            output["intermediate_steps"] = [
                (AgentAction(call["name"], call["args"], reply.text, call["id"]), results[call["id"]])
                for reply in messages
                if isinstance(reply, AIMessage)
                for call in all_calls(reply)
            ]
        return output


@dataclass
class _Execution:
    executor: AgentExecutor
    before: list[BaseMessage]
    after: list[BaseMessage]
    values: JSON


class _Scratchpad(AgentMiddleware[Any, Any]):
    """The state's messages are the scratchpad, and the rest of the prompt goes around them."""

    @inline
    @hook_config(can_jump_to=["end"])
    def before_model(self, state: JSON, runtime: Runtime[Any]) -> JSON | None:
        limit = runtime.config[_EXECUTION].executor.max_iterations
        if limit is not None and sum(isinstance(message, AIMessage) for message in state["messages"]) >= limit:
            return {"messages": [AIMessage(STOPPED)], "jump_to": "end"}
        return None

    @inline
    async def wrap_model_call(self, request: ModelRequest[Any], handler: Handler) -> Any:
        execution = request.runtime.config[_EXECUTION]
        response = await handler(request.override(messages=[*execution.before, *request.messages, *execution.after]))
        if execution.executor.verbose:
            response.reply.pretty_print()
        return response

    @inline
    async def wrap_tool_call(self, request: ToolCallRequest, handler: Handler) -> Any:
        execution, call_id = request.runtime.config[_EXECUTION], request.tool_call["id"]
        if (tool := request.tool) is not None:
            # The steps hold what the function returned, not its text.
            watched = on_return(tool, partial(execution.values.setdefault, call_id))
            request = request.override(tool=watched if tool.response_format == "content" else tool)
        result = await handler(request)
        if execution.executor.verbose and isinstance(result, ToolMessage):
            result.pretty_print()
        return result
