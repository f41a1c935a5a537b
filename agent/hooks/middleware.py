"""The middleware class, and the markers for its hooks."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, Literal

from typing_extensions import TypeVar

from toolcall import AIMessageChunk, BaseMessage, BaseTool
from toolcall._internal.json import JSON
from toolcall.tools.runtime import ContextT

from ..threads.schema import AgentState, ResponseT
from .filters import FilterContext
from .inherited import await_state_hook, await_wrapper, wrap_in_short_forms
from .requests import ModelRequest, ToolCallRequest
from .rules import ApprovalRule
from .runtime import Runtime

StateT = TypeVar("StateT", default=AgentState)
F = TypeVar("F", bound=Callable[..., Any])
Jump = Literal["end", "model", "tools"]


class _Default:
    """An attribute's default that only instances see, so that a dataclass does not take it for a field's."""

    def __init__(self, compute: Callable[[Any], Any]) -> None:
        self._compute = compute

    def __get__(self, instance: Any, owner: type) -> Any:
        if instance is None:
            raise AttributeError(f"Only an instance of {owner.__name__} has this attribute.")
        return self._compute(instance)


class AgentMiddleware(Generic[StateT, ContextT, ResponseT]):
    """Override any of the hooks, each with `def` or `async def`. One definition serves `invoke` and `ainvoke`.

    An async twin with the prefix `a`, such as `abefore_model`, is preferred under `ainvoke` if there is one.

    Attributes:
        name: Must be unique in an agent. By default the class's name.
        state_schema: Keys to add to the agent's state.
        tools: Tools to add to the agent's.
        covers_subagents: Its hooks also run in every sub-agent, where it keeps the same notes.
        sees_empty_usage: Its `on_usage` is also called, with an empty dict, for a model that reports no usage.
        tool_stage: Where its `wrap_tool_call` runs. `"wrap"` is before the final approval. `"reveal"` is after it,
            for a wrapper that puts back what a reviewer should not see.
        tool_layer: Orders the wrappers of a stage, the highest innermost. From 2 up it implies `"reveal"`.
    """

    name: str = _Default(lambda self: type(self).__name__)  # type: ignore[assignment]
    tools: Sequence[Any] = _Default(lambda self: ())  # type: ignore[assignment]
    state_schema: Any = None
    covers_subagents: bool = False
    sees_empty_usage: bool = False
    tool_stage: Literal["wrap", "reveal"] = "wrap"
    tool_layer: int = 0

    def check_tools(self, tools: Sequence[BaseTool]) -> None:
        """Called when an agent is built. Raise if a setting names a tool that is not there."""

    def before_agent(self, state: StateT, runtime: Runtime[ContextT]) -> Any:
        """Runs once at the start. Returns a state update or `None`, as do the next three."""

    def before_model(self, state: StateT, runtime: Runtime[ContextT]) -> Any:
        """Runs before each model call."""

    def after_model(self, state: StateT, runtime: Runtime[ContextT]) -> Any:
        """Runs after each reply, before its tools. The last middleware's runs first."""

    def after_agent(self, state: StateT, runtime: Runtime[ContextT]) -> Any:
        """Runs once at the end. The last middleware's runs first."""

    def wrap_model_call(self, request: ModelRequest[ContextT], handler: Callable[..., Any]) -> Any:
        """Runs around each model call. Returns a `ModelResponse`, `AIMessage` or `ExtendedModelResponse`."""
        return wrap_in_short_forms(self, "wrap_model_call", request, handler)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        """Runs around each tool call. Returns a `ToolMessage` or a `Command`."""
        return wrap_in_short_forms(self, "wrap_tool_call", request, handler)

    def screen_tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        """Like `wrap_tool_call`, but outside all of those, so that it sees each call as the model made it."""
        return handler(request)

    def approval_rule(self, tool_name: str) -> ApprovalRule | None:
        """Returns how this tool's calls are reviewed, or `None` if they are not. A plain `def` that does not block."""

    def restore_tool(self, name: str, state: StateT, runtime: Runtime[ContextT]) -> Any:
        """Returns a tool that `wrap_model_call` offered before the run was resumed, or `None` if it is not ours."""

    def filter_logged(self, value: Any, context: FilterContext) -> Any:
        """Sees each value before it is logged, streamed or traced. `context.kind` says what the value is.

        Returns the value to use in its place, or `None` to keep it. It may see its own output again.
        Without `filter_stream` beside it, replies are streamed whole, after this has seen them.
        """

    def filter_message(self, message: BaseMessage, runtime: Runtime[ContextT]) -> Any:
        """The short form of `filter_logged`, in which each value comes as a message. Define one or the other."""

    def filter_stream(self, chunk: AIMessageChunk, held: JSON, runtime: Runtime[ContextT]) -> Any:
        """Sees each chunk of a reply. Returns a chunk or a list of them to send in its place, or `None` to keep it.

        `held` is this filter's own for one reply. The last call has an empty chunk whose `chunk_position` is
        `"last"`: return whatever was held back then.
        """

    def on_usage(self, usage: JSON, runtime: Runtime[ContextT]) -> Any:
        """Sees the `usage_metadata` of each reply, even one that a wrapper discards or that `runtime.ask` got."""

    # The loop calls a twin only if a subclass defines it. These are for `super()`, and for other middleware.

    async def abefore_agent(self, state: StateT, runtime: Runtime[ContextT]) -> Any:
        """The async twin of `before_agent`."""
        return await await_state_hook(self, "before_agent", state, runtime)

    async def abefore_model(self, state: StateT, runtime: Runtime[ContextT]) -> Any:
        """The async twin of `before_model`."""
        return await await_state_hook(self, "before_model", state, runtime)

    async def aafter_model(self, state: StateT, runtime: Runtime[ContextT]) -> Any:
        """The async twin of `after_model`."""
        return await await_state_hook(self, "after_model", state, runtime)

    async def aafter_agent(self, state: StateT, runtime: Runtime[ContextT]) -> Any:
        """The async twin of `after_agent`."""
        return await await_state_hook(self, "after_agent", state, runtime)

    async def awrap_model_call(self, request: ModelRequest[ContextT], handler: Callable[..., Any]) -> Any:
        """The async twin of `wrap_model_call`."""
        return await await_wrapper(self, "wrap_model_call", request, handler)

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        """The async twin of `wrap_tool_call`."""
        return await await_wrapper(self, "wrap_tool_call", request, handler)


def hook_config(*, can_jump_to: Sequence[Jump] | None = None) -> Callable[[F], F]:
    """Declare where a state hook may send the run by returning `"jump_to"`."""

    def mark(hook: F) -> F:
        vars(hook)["can_jump_to"] = tuple(can_jump_to or ())
        return hook

    return mark


def inline(hook: F) -> F:
    """Mark a hook as needing no thread and no event loop of its own, which makes it nearly free.

    It must not block, and may await only its handler and the runtime's `sleep`, `call`, `ask` and `filter`.
    An inline wrapper is `async def`.
    """
    vars(hook)["inline"] = True
    return hook


def require_tools(setting: str, names: Iterable[str], tools: Sequence[BaseTool]) -> None:
    """For `check_tools`: raise if any of the `names` in `setting` is not one of `tools`."""
    known = [tool.name for tool in tools]
    for name in names:
        if name not in known:
            raise ValueError(f"{setting} names {name!r}, which is not a tool. The tools are: {', '.join(known)}.")
