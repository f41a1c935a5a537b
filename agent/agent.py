"""`create_agent`, and what can be done with the agent that it returns."""

from collections.abc import AsyncGenerator, AsyncIterator, Collection, Generator, Iterable, Iterator, Mapping, Sequence
from functools import partial
from types import UnionType
from typing import TYPE_CHECKING, Any, Self, Unpack, overload
from uuid import UUID

from typing_extensions import TypeForm

from toolcall import BaseChatModel, BaseTool, SystemMessage
from toolcall._internal.checked_generic import CheckedGeneric
from toolcall._internal.concurrency import iterate_blocking, run_blocking
from toolcall._internal.config import ConfigLike
from toolcall._internal.json import JSON
from toolcall._internal.mode import ASYNC, SYNC, Mode
from toolcall._internal.runnable import Config
from toolcall._internal.typed_runnable import RunnableOf
from toolcall.tools.forms import ToolLike, as_tools
from toolcall.tools.runtime import ContextT
from toolcall.tools.typed import ToolSettings

from .cache import InMemoryCache
from .following.follower import Follower
from .following.items import FollowMode
from .following.polling import keep_polling
from .hooks.channel import Channel
from .hooks.middleware import AgentMiddleware
from .hooks.requests import Command, as_model, as_system_message
from .hooks.stack import checked_stack
from .loop.agent_tool import AgentTool
from .loop.definition import with_nested_tools
from .loop.forking import fork_thread
from .loop.graph import Graph
from .loop.offered import by_name
from .loop.runner import Runner
from .loop.streaming import AsyncStream, StreamMode, SyncStream
from .result import AgentResult
from .settings import AgentSettings
from .structured_output import Strategy, as_strategy
from .threads.access import Threads
from .threads.codec import Classes, declared_classes
from .threads.history import StateSnapshot, read_history, read_snapshot
from .threads.savers.base import Saver
from .threads.schema import ResponseT, StateSchema
from .threads.steps import Phase

AgentInput = Mapping[str, Any] | Command[str | None] | None


class Agent(RunnableOf[AgentInput, AgentResult[ResponseT]], CheckedGeneric[ContextT, ResponseT]):
    """A model, its tools and their middleware, in a loop. It keeps nothing of a run, so any number can share it.

    The input is a dict with `"messages"` and any declared keys, `Command(resume=...)` to answer a pause, or `None`
    to carry on with a thread. The config may have `configurable.thread_id`, `recursion_limit` and `max_concurrency`.
    With a `request_id` in it, a thread takes the input once, however often it is delivered.

    Args:
        model: A model, or a string such as `"anthropic:claude-sonnet-5-6"`.
        tools: In any form that `bind_tools` takes. They replace any that the model has bound.
        system_prompt: Sent with every call, and never stored.
        middleware: The first is outermost.
        response_format: A schema or a strategy for the `"structured_response"`.
        state_schema: A subclass of `AgentState` with more keys.
        context_schema: The class of `context=`. A dict is turned into it.
        checkpointer: Keeps threads, and so allows pauses.
        store: Given to hooks and tools as `runtime.store`.
        interrupt_before: Steps, such as `"tools"`, to stop before.
        interrupt_after: Steps to stop after.
        name: Stamped on each reply.
        debug: Print each step's update.
        cache: Answers a model request that has been made before.
        max_invalid_replies: After this many replies in a row with no usable call or answer, the run raises.
        strict_approval: An answer must name its question's id, and holds only for exactly what was shown.
            It also binds sub-agents. Use it wherever tools have effects.
    """

    # mypy reads an expression such as `A | B` as a type only if `TypeForm` is the parameter's whole annotation.
    @overload
    def __init__(
        self,
        model: BaseChatModel | str,
        tools: Iterable[ToolLike] | None = None,
        *,
        response_format: TypeForm[ResponseT],
        context_schema: type[ContextT] | UnionType | None = None,
        **settings: Unpack[AgentSettings],
    ) -> None: ...
    @overload
    def __init__(
        self,
        model: BaseChatModel | str,
        tools: Iterable[ToolLike] | None = None,
        *,
        response_format: Strategy[ResponseT] | Mapping[str, Any] | None = None,
        context_schema: type[ContextT] | UnionType | None = None,
        **settings: Unpack[AgentSettings],
    ) -> None: ...
    def __init__(
        self,
        model: BaseChatModel | str,
        tools: Iterable[ToolLike] | None = None,
        *,
        system_prompt: str | SystemMessage | None = None,
        middleware: Sequence[AgentMiddleware[Any, Any]] = (),
        response_format: Any = None,
        state_schema: Any = None,
        context_schema: Any = None,
        checkpointer: Saver | None = None,
        store: Any = None,
        interrupt_before: Sequence[str] | None = None,
        interrupt_after: Sequence[str] | None = None,
        name: str | None = None,
        debug: bool = False,
        cache: InMemoryCache | None = None,
        max_invalid_replies: int = 3,
        strict_approval: bool = False,
    ) -> None:
        middleware = list(middleware or ())
        self.model = as_model(model)
        self.system_message = as_system_message(system_prompt)
        self.stack = checked_stack(middleware)
        self.tools = _all_tools(tools, middleware)
        self.tools_by_name = by_name(self.tools)
        self.response_format = as_strategy(response_format)
        state_schemas = [item.state_schema for item in middleware] + [state_schema]
        self.schema = StateSchema(filter(None, state_schemas))
        self.context_schema = context_schema
        self.checkpointer = checkpointer
        self.store = store
        self.interrupt_before = tuple(interrupt_before or ())
        self.interrupt_after = tuple(interrupt_after or ())
        self.name = name
        self.debug = debug
        self.cache = cache
        self.max_invalid_replies = max_invalid_replies
        self.strict_approval = strict_approval
        self._threads = Threads(checkpointer, self.schema, self._storable_classes())
        self._runner = Runner(self, self._threads)

        self._check_settings()
        own_tools = list(self.tools_by_name.values())
        for item in middleware:
            item.check_tools(with_nested_tools(own_tools) if item.covers_subagents else own_tools)

    def _storable_classes(self) -> dict[str, Classes]:
        """Return, for each state key, the classes that a stored value may be rebuilt as."""
        answer_schema = None if self.response_format is None else self.response_format.schema
        hints = self.schema.hints | {"structured_response": [answer_schema]}
        return {key: declared_classes(key_hints) for key, key_hints in hints.items()}

    def _check_settings(self) -> None:
        if self.max_invalid_replies < 1:
            raise ValueError(f"max_invalid_replies must be at least 1, not {self.max_invalid_replies}.")
        if self.cache is not None and not isinstance(self.cache, InMemoryCache):
            raise TypeError(f"cache must be an InMemoryCache(), not {self.cache!r:.80}.")
        step_names = [str(step) for step in self.stack.steps]
        for step in self.interrupt_before + self.interrupt_after:
            if step not in step_names:
                raise ValueError(f"There is no step {step!r} to interrupt. The steps are: {step_names}.")
            if self.checkpointer is None:
                raise ValueError("interrupt_before and interrupt_after need a checkpointer, or no run could continue.")

    if TYPE_CHECKING:  # An agent's only option is its context.

        def invoke(  # type: ignore[override]
            self, input: AgentInput, config: ConfigLike = None, *, context: ContextT | Mapping[str, Any] | None = None
        ) -> AgentResult[ResponseT]:
            """Run until the end or a pause, and return the state."""

        async def ainvoke(  # type: ignore[override]
            self, input: AgentInput, config: ConfigLike = None, *, context: ContextT | Mapping[str, Any] | None = None
        ) -> AgentResult[ResponseT]:
            """The async twin of `invoke`."""

    def stream(
        self,
        input: AgentInput,
        config: ConfigLike = None,
        *,
        context: ContextT | Mapping[str, Any] | None = None,
        stream_mode: StreamMode | Sequence[StreamMode] = "updates",
        subgraphs: bool = False,
    ) -> Generator[Any, None, None]:
        """Yield what happens as it happens. Closing the stream stops the run.

        The modes are `"updates"`, `"values"`, `"messages"`, `"custom"` and `"tools"`; a list yields `(mode, item)`.
        With `subgraphs`, sub-agents are heard too, and a namespace comes first: `(namespace, item)`.
        """
        stream = SyncStream(stream_mode, subgraphs)
        return stream.read(partial(self._runner.run, input, config, context, stream, SYNC))

    def astream(
        self,
        input: AgentInput,
        config: ConfigLike = None,
        *,
        context: ContextT | Mapping[str, Any] | None = None,
        stream_mode: StreamMode | Sequence[StreamMode] = "updates",
        subgraphs: bool = False,
    ) -> AsyncGenerator[Any, None]:
        """The async twin of `stream`."""
        stream = AsyncStream(stream_mode, subgraphs)
        return stream.read(partial(self._runner.run, input, config, context, stream, ASYNC))

    def follow(
        self,
        config: ConfigLike,
        *,
        stream_mode: FollowMode | Sequence[FollowMode] = "updates",
        after: str | None = None,
        timeout: float | None = None,
    ) -> Generator[Any, None, None]:
        """Yield a run's steps from the stored log, in any process, as `(cursor, item)`. This never affects the run.

        It ends when the turn finishes, pauses or is cancelled. After a failure it waits for a run to carry on.

        Args:
            config: Names the thread, whose latest turn is followed. With a `request_id`, this waits until the thread
                has taken that request, and starts there.
            stream_mode: `"updates"` or `"tools"`, as in `stream`. A list yields `(cursor, mode, item)`.
            after: The cursor of the last item that the reader has.
            timeout: After this many seconds with nothing new in the log, raise `TimeoutError`.
        """
        follower = Follower(self, self._threads, config, stream_mode, after)
        return iterate_blocking(keep_polling(follower, SYNC, timeout))

    def afollow(
        self,
        config: ConfigLike,
        *,
        stream_mode: FollowMode | Sequence[FollowMode] = "updates",
        after: str | None = None,
        timeout: float | None = None,
    ) -> AsyncGenerator[Any, None]:
        """The async twin of `follow`."""
        follower = Follower(self, self._threads, config, stream_mode, after)
        return keep_polling(follower, ASYNC, timeout)

    def get_state(self, config: ConfigLike) -> StateSnapshot:
        """Return a thread as it is now, or at the config's `checkpoint_id`. This works during a run."""
        return read_snapshot(self._threads, config)

    async def aget_state(self, config: ConfigLike) -> StateSnapshot:
        """The async twin of `get_state`."""
        return await self._threads.off_the_loop(partial(self.get_state, config))

    def get_state_history(self, config: ConfigLike, *, limit: int | None = None) -> Iterator[StateSnapshot]:
        """Return a thread after each of its steps, the newest first."""
        return read_history(self._threads, config, limit)

    async def aget_state_history(self, config: ConfigLike, *, limit: int | None = None) -> AsyncIterator[StateSnapshot]:
        """The async twin of `get_state_history`."""
        for state in await self._threads.off_the_loop(partial(read_history, self._threads, config, limit)):
            yield state

    def update_state(self, config: ConfigLike, values: Mapping[str, Any]) -> JSON:
        """Apply an update to a thread that no run holds, as a hook's would be. Returns the result's config."""
        return run_blocking(self._runner.update_state(config, values, SYNC))

    async def aupdate_state(self, config: ConfigLike, values: Mapping[str, Any]) -> JSON:
        """The async twin of `update_state`."""
        return await self._runner.update_state(config, values, ASYNC)

    def cancel(self, config: ConfigLike, *, context: ContextT | Mapping[str, Any] | None = None) -> bool:
        """End a thread's unfinished turn, from any process. Returns whether there was one.

        This does not wait for a run that is going. That run starts no further step or tool, keeps the results of the
        tools that have started, and returns its state with `"__cancelled__"`. The thread then takes new input.

        Args:
            config: Names the thread. With the `request_id` of an earlier turn, nothing is cancelled.
            context: For the filters, which see the results that open calls are given.
        """
        return run_blocking(self._runner.cancel(config, context, SYNC))

    async def acancel(self, config: ConfigLike, *, context: ContextT | Mapping[str, Any] | None = None) -> bool:
        """The async twin of `cancel`."""
        return await self._runner.cancel(config, context, ASYNC)

    def fork(
        self,
        config: ConfigLike,
        thread_id: str | int | UUID,
        before: str | None = None,
        *,
        drop_metadata: Collection[str] = (),
    ) -> JSON:
        """Copy a conversation to a new thread, and return that thread's config. No tool runs.

        Args:
            config: Names the thread to copy, which is left as it is.
            thread_id: The id of the new thread. There must be none with it yet.
            before: The id of a message. The copy is of the thread as it was just before that message came.
            drop_metadata: The keys of the thread's metadata that the copy does not get.
        """
        first_step = self.stack.first(Phase.BEFORE_AGENT)
        return fork_thread(self._threads, config, thread_id, before, drop_metadata, first_step)

    async def afork(
        self,
        config: ConfigLike,
        thread_id: str | int | UUID,
        before: str | None = None,
        *,
        drop_metadata: Collection[str] = (),
    ) -> JSON:
        """The async twin of `fork`."""
        return await self._threads.off_the_loop(
            partial(self.fork, config, thread_id, before, drop_metadata=drop_metadata)
        )

    def delete_thread(self, thread: ConfigLike | str) -> None:
        """Forget the thread that a config or an id names."""
        config = thread if isinstance(thread, Mapping) else {"configurable": {"thread_id": thread}}
        saver, thread_id = self._threads.locate(config)
        saver.delete_thread(thread_id)

    async def adelete_thread(self, thread: ConfigLike | str) -> None:
        """The async twin of `delete_thread`."""
        await self._threads.off_the_loop(partial(self.delete_thread, thread))

    def as_tool(
        self, *, name: str | None = None, description: str | None = None, **settings: Unpack[ToolSettings]
    ) -> BaseTool:
        """Return a tool that runs this agent on a `task`. Its pauses become those of the agent that calls it."""
        return AgentTool(self._runner, name, description, **settings)

    def get_graph(self) -> Graph:
        """Return the steps, and the ways between them that a run can take."""
        return Graph.of(self)

    def compile(self) -> Self:
        """Return the agent itself, which needs no compiling."""
        return self

    async def _invoke(self, input: Any, config: Config, options: JSON, mode: Mode) -> Any:
        if unknown := options.keys() - {"context"}:
            raise TypeError(f"An agent's invoke takes input, config and context=; not {min(unknown)!r}.")
        return await self._runner.run(input, config, options.get("context"), Channel(), mode)


create_agent = Agent


def runner_of(agent: Agent) -> Runner:
    """Return an agent's runner, for front ends in this package. It is a function so that users are not offered it."""
    return agent._runner


def _all_tools(
    tools: Iterable[ToolLike] | None, middleware: Sequence[AgentMiddleware[Any, Any]]
) -> list[BaseTool | JSON]:
    combined: list[Any] = as_tools(tools or ())
    for item in middleware:
        combined += item.tools or ()
    return as_tools(combined)
