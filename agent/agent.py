"""`create_agent`, and what can be done with the agent that it gives."""

from collections.abc import AsyncGenerator, AsyncIterator, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, Self

from toolcall import BaseChatModel, BaseTool, SystemMessage
from toolcall._internal.concurrency import call, run_blocking
from toolcall._internal.json import JSON, omit
from toolcall._internal.mode import Mode
from toolcall._internal.runnable import Config, Runnable
from toolcall._internal.thread_pool import reusing_threads
from toolcall.tools.forms import ToolLike, as_tools

from .cache import InMemoryCache
from .hooks.middleware import AgentMiddleware
from .hooks.pauses import Pause, Scope, current, entered
from .hooks.requests import Command, as_model, as_system_message
from .hooks.runtime import Runtime
from .hooks.stack import Stack
from .loop.agent_tool import AgentTool
from .loop.context import as_context, explain_wrong_context
from .loop.graph import Graph
from .loop.run import Run
from .loop.spans import traced_run
from .loop.streaming import Channel, Stream
from .structured_output import as_strategy
from .threads.access import Threads
from .threads.codec import declared_classes
from .threads.history import StateSnapshot, history, latest, snapshot
from .threads.journal import Journal
from .threads.savers.base import Saver
from .threads.schema import StateSchema


class Agent(Runnable):
    """A model, its tools and their middleware, in a loop. It keeps nothing of a run, so any number can share it.

    The input is a dict with `"messages"` and any declared keys, `Command(resume=...)` to answer a pause, or `None`
    to carry on with a thread. The config may have `configurable.thread_id`, `recursion_limit` and `max_concurrency`.

    Args:
        model: A model, or a string such as `"anthropic:claude-sonnet-4-5"`.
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
    """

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
    ) -> None:
        middleware = list(middleware or ())
        self.model, self.system_message = as_model(model), as_system_message(system_prompt)
        self.stack = Stack(middleware)
        self.tools = as_tools([*as_tools(tools or ()), *(tool for item in middleware for tool in item.tools or ())])
        self.tools_by_name = {tool.name: tool for tool in self.tools if isinstance(tool, BaseTool)}
        self.response_format = as_strategy(response_format)
        self.schema = StateSchema(filter(None, [*(item.state_schema for item in middleware), state_schema]))
        self.context_schema, self.checkpointer, self.store = context_schema, checkpointer, store
        self.name, self.debug, self.cache, self.max_invalid_replies = name, debug, cache, max_invalid_replies
        self.interrupt_before, self.interrupt_after = tuple(interrupt_before or ()), tuple(interrupt_after or ())
        hints = self.schema.hints | {"structured_response": [self.response_format and self.response_format.schema]}
        self._threads = Threads(checkpointer, self.schema, {key: declared_classes(hints[key]) for key in hints})
        if max_invalid_replies < 1:
            raise ValueError(f"max_invalid_replies must be at least 1, not {max_invalid_replies}.")
        if cache is not None and not isinstance(cache, InMemoryCache):
            raise TypeError(f"cache must be an InMemoryCache(), not {cache!r:.80}.")
        for step in (*self.interrupt_before, *self.interrupt_after):
            if step not in self.stack.steps:
                raise ValueError(f"There is no step {step!r} to interrupt. The steps are: {self.stack.steps}.")
            if checkpointer is None:
                raise ValueError("interrupt_before and interrupt_after need a checkpointer, or no run could continue.")
        for item in middleware:
            item.check_tools(list(self.tools_by_name.values()))

    def stream(
        self, input: Any, config: Config = None, *, context: Any = None, stream_mode: str | Sequence[str] = "updates"
    ) -> Generator[Any, None, None]:
        """Give what happens as it happens. Closing the stream stops the run.

        The modes are `"updates"`, `"values"`, `"messages"`, `"custom"` and `"tools"`; a list gives `(mode, item)`.
        """
        stream = Stream(stream_mode)
        return stream.read(partial(self._run, input, config, context, stream, True))

    def astream(
        self, input: Any, config: Config = None, *, context: Any = None, stream_mode: str | Sequence[str] = "updates"
    ) -> AsyncGenerator[Any, None]:
        """The async twin of `stream`."""
        stream = Stream(stream_mode)
        return stream.aread(partial(self._run, input, config, context, stream, False))

    def get_state(self, config: Config) -> StateSnapshot:
        """A thread as it is now, or at the config's `checkpoint_id`. It can be read while a run holds the thread."""
        return latest(self._threads, config)

    async def aget_state(self, config: Config) -> StateSnapshot:
        """The async twin of `get_state`."""
        state: StateSnapshot = await call(self.get_state, config, blocking=False)
        return state

    def get_state_history(self, config: Config, *, limit: int | None = None) -> Iterator[StateSnapshot]:
        """A thread after each of its steps, the newest first."""
        return history(self._threads, config, limit)

    async def aget_state_history(self, config: Config, *, limit: int | None = None) -> AsyncIterator[StateSnapshot]:
        """The async twin of `get_state_history`."""
        for state in await call(history, self._threads, config, limit, blocking=False):
            yield state

    def update_state(self, config: Config, values: Mapping[str, Any]) -> JSON:
        """Apply an update to a thread that no run holds, as a hook's would be. Gives the config of the result."""
        return run_blocking(self._update(config, values, True))

    async def aupdate_state(self, config: Config, values: Mapping[str, Any]) -> JSON:
        """The async twin of `update_state`."""
        return await self._update(config, values, False)

    def delete_thread(self, thread: Config | str) -> None:
        """Forget the thread that a config or an id names."""
        config = thread if isinstance(thread, Mapping) else {"configurable": {"thread_id": thread}}
        saver, thread_id = self._threads.locate(config)
        saver.delete_thread(thread_id)

    async def adelete_thread(self, thread: Config | str) -> None:
        """The async twin of `delete_thread`."""
        await call(self.delete_thread, thread, blocking=False)

    def as_tool(self, *, name: str | None = None, description: str | None = None, **settings: Any) -> BaseTool:
        """This agent as another's tool, which takes a `task` and gives the final answer. Its pauses are the other's."""
        return AgentTool(self, name, description, **settings)

    def get_graph(self) -> Graph:
        """The steps, and the ways between them that a run can take."""
        return Graph.of(self)

    def compile(self) -> Self:
        """The agent itself, which needs no compiling."""
        return self

    async def _invoke(self, input: Any, config: Config, options: JSON, mode: Mode) -> Any:
        if unknown := options.keys() - {"context"}:
            raise TypeError(f"An agent's invoke takes input, config and context=; not {min(unknown)!r}.")
        return await self._run(input, config, options.get("context"), Channel(), mode.blocking)

    async def _run(
        self, input: Any, config: Config, context: Any, channel: Channel, blocking: bool, as_tool: bool = False
    ) -> JSON:
        all_dropped = isinstance(input, Mapping) and input and input.keys().isdisjoint(self.schema.hints)
        if all_dropped or not isinstance(input, Mapping | Command | None):
            raise TypeError(f'An agent takes a dict, as in {{"messages": "Hello"}}; not {input!r:.80}.')
        outer = current.get()
        # A task that a tool has left running still has that tool's scope.
        is_nested = outer and outer.in_tool and not outer.ended and (as_tool or self.checkpointer is None)
        outer = outer if is_nested else None
        if outer and context is None and self.context_schema in (None, outer.run.agent.context_schema):
            context = outer.run.runtime.context
        async with (
            self._journal(input, config, outer, as_tool, blocking) as journal,
            traced_run(run := self._new_run(journal, config, context, channel, blocking), input),
        ):
            if outer and self.store is None:
                run.runtime.store = outer.run.runtime.store
            if outer and journal.steps:  # The tool has started again, and so this carries on.
                answers = outer.run.journal.answers
                journal.record("resume", answers={key: answers[key] for key in journal.pending if key in answers})
                input = None
            try:
                with reusing_threads():
                    await run.begin(input)
                    await run.proceed()
            except BaseException as error:
                explain_wrong_context(error, self.context_schema, context)
                with suppress(Exception):
                    error.agent_state = run.result()  # type: ignore[attr-defined]
                raise
            if journal.pending and outer:
                raise Pause(*journal.pending.values())
        if journal.pending:  # Said once the thread is free, since the reader may answer at once.
            channel.send("updates", {"__interrupt__": tuple(journal.pending.values())})
            channel.send("values", run.result())
        return run.result()

    @asynccontextmanager
    async def _journal(
        self, input: Any, config: Config, outer: Scope | None, as_tool: bool, blocking: bool
    ) -> AsyncIterator[Journal]:
        if outer is not None:
            with self._threads.within(outer, input, (config or {}).get("run_key")) as journal:
                yield journal
        elif isinstance(input, Mapping) and (as_tool or self.checkpointer is None):
            yield self._threads.journal()
        else:
            async with self._threads.held(config or {}, blocking) as journal:
                yield journal

    def _new_run(self, journal: Journal, config: Config, context: Any, channel: Channel, blocking: bool) -> Run:
        config = omit(dict(config or ()), "run_key")
        if config.get("configurable"):  # A checkpoint_id names the moment before the run, so hooks must not get it.
            config["configurable"] = omit(dict(config["configurable"]), "checkpoint_id")
        runtime = Runtime(
            context=as_context(context, self.context_schema),
            config=config,
            store=self.store,
            stream_writer=partial(channel.send, "custom"),
            tools=tuple(self.tools_by_name.values()),
        )
        return Run(self, journal, runtime, channel, blocking)

    async def _update(self, config: Config, values: Mapping[str, Any], blocking: bool) -> JSON:
        async with self._threads.held(config or {}, blocking) as journal:
            run = self._new_run(journal, config, None, Channel(), blocking)
            with entered(Scope(run, "edit")):
                await run.save("edit", update=await run.admit.update(values))
            return snapshot(journal, self._threads.locate(config)[1]).config


create_agent = Agent
