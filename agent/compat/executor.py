"""LangChain's earlier `AgentExecutor` interface, on the same loop."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from toolcall import AIMessage, BaseChatModel, BaseMessage, RemoveMessage, ToolMessage
from toolcall._internal.config import EXECUTION_KEY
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
    """Return the `agent` for an `AgentExecutor`.

    The prompt needs an `agent_scratchpad` placeholder. `llm` is another name for `model`.
    """
    if not isinstance(prompt, ChatPromptTemplate):
        raise TypeError(f"prompt must come from ChatPromptTemplate.from_messages([...]), not be {prompt!r:.80}.")
    placeholders = [part.variable_name for part in prompt.messages if isinstance(part, MessagesPlaceholder)]
    if SCRATCHPAD not in placeholders:
        raise ValueError(f'The prompt needs a place for calls and results: ("placeholder", "{{{SCRATCHPAD}}}").')
    if model is None:
        model = llm
    return ToolCallingAgent(as_model(model), as_tools(tools), prompt)


class AgentExecutor(Runnable):
    """Runs an agent from `create_tool_calling_agent`. `invoke({"input": ...})` returns the input and `"output"`.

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
        self.agent = agent
        self.tools = agent.tools if tools is None else as_tools(tools)
        self.verbose = verbose
        self.max_iterations = max_iterations
        self.return_intermediate_steps = return_intermediate_steps
        self._loop = Agent(agent.model, self.tools, middleware=[_Scratchpad()])

    async def _invoke(self, input: Any, config: Config, options: JSON, mode: Mode) -> Any:
        if not isinstance(input, Mapping):
            raise TypeError(f'An AgentExecutor takes a dict, as in {{"input": "Hello"}}; not {input!r:.80}.')

        before, after = _split_prompt(self.agent.prompt, input)
        execution = _Execution(self, before, after)
        run_config = self._run_config(config, execution)
        # When an executor runs inside a tool, the input tells one run's log from another's.
        start = {"messages": [], "input": input}
        invoke = mode.choose(self._loop.invoke, self._loop.ainvoke)
        state = await mode.call(partial(invoke, start, run_config, **options))

        messages = state["messages"]
        results = execution.results(messages)
        output = {**input, "output": _final_output(messages[-1], results)}
        if self.return_intermediate_steps:
            output["intermediate_steps"] = _intermediate_steps(messages, results)
        return output

    def _run_config(self, config: Config, execution: "_Execution") -> JSON:
        run_config: JSON = {"recursion_limit": None}
        if self.max_iterations is not None:
            run_config["recursion_limit"] = 2 * self.max_iterations  # An iteration is a model step and a tools step.
        run_config.update(config or {})
        run_config[EXECUTION_KEY] = execution
        return run_config


@dataclass
class _Execution:
    """One run of an executor.

    Attributes:
        before: The prompt's messages before the scratchpad.
        after: The prompt's messages after it.
        returned: What each tool's function returned, by the id of the call.
    """

    executor: AgentExecutor
    before: list[BaseMessage]
    after: list[BaseMessage]
    returned: JSON = field(default_factory=dict)

    def results(self, messages: list[BaseMessage]) -> JSON:
        """Return each call's result by its id: the function's own value if there is one, and otherwise the text."""
        results = {}
        for message in messages:
            if isinstance(message, ToolMessage):
                results[message.tool_call_id] = self.returned.get(message.tool_call_id, message.text)
        return results


def _split_prompt(prompt: ChatPromptTemplate, values: Mapping[str, Any]) -> tuple[list[BaseMessage], list[BaseMessage]]:
    """Fill in the prompt, and return the messages before the scratchpad and those after it."""
    marker = RemoveMessage(SCRATCHPAD)
    variables = {**values, SCRATCHPAD: [marker]}
    messages = prompt.format_messages(**variables)
    position = messages.index(marker)
    return messages[:position], messages[position + 1 :]


def _final_output(last: BaseMessage, results: JSON) -> Any:
    if isinstance(last, ToolMessage):  # The tool has `return_direct`.
        return results[last.tool_call_id]
    return last.text


def _intermediate_steps(messages: list[BaseMessage], results: JSON) -> list[tuple[AgentAction, Any]]:
    steps = []
    for reply in _replies(messages):
        for call in all_calls(reply):
            action = AgentAction(tool=call["name"], tool_input=call["args"], log=reply.text, tool_call_id=call["id"])
            steps.append((action, results[call["id"]]))
    return steps


def _replies(messages: list[BaseMessage]) -> list[AIMessage]:
    return [message for message in messages if isinstance(message, AIMessage)]


class _Scratchpad(AgentMiddleware[Any, Any]):
    """Treats the state's messages as the scratchpad, and puts the rest of the prompt around them."""

    @inline
    @hook_config(can_jump_to=["end"])
    def before_model(self, state: JSON, runtime: Runtime[Any]) -> JSON | None:
        execution: _Execution = runtime.config[EXECUTION_KEY]
        limit = execution.executor.max_iterations
        if limit is not None and len(_replies(state["messages"])) >= limit:
            return {"messages": [AIMessage(STOPPED)], "jump_to": "end"}
        return None

    @inline
    async def wrap_model_call(self, request: ModelRequest[Any], handler: Handler) -> Any:
        execution: _Execution = request.runtime.config[EXECUTION_KEY]
        messages = [*execution.before, *request.messages, *execution.after]
        response = await handler(request.override(messages=messages))
        if execution.executor.verbose:
            response.reply.pretty_print()
        return response

    @inline
    async def wrap_tool_call(self, request: ToolCallRequest, handler: Handler) -> Any:
        execution: _Execution = request.runtime.config[EXECUTION_KEY]
        tool = request.tool
        if tool is not None and tool.response_format == "content":
            # The intermediate steps hold what the function returned, not its text.
            keep_value = partial(execution.returned.setdefault, request.tool_call["id"])
            request = request.override(tool=on_return(tool, keep_value))

        result = await handler(request)
        if execution.executor.verbose and isinstance(result, ToolMessage):
            result.pretty_print()
        return result
