"""What a run offers its hooks."""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, Literal

from toolcall import AIMessage, BaseChatModel, BaseMessage, BaseTool
from toolcall._internal.concurrency import call, resolve, running_loop, sleep
from toolcall._internal.json import JSON
from toolcall.chat_models.structured import StructuredModel
from toolcall.messages.convert import MessagesLike
from toolcall.tools.runtime import ContextT, ToolRuntime

from .pauses import running

if TYPE_CHECKING:
    from ..threads.journal import Journal
    from .middleware import AgentMiddleware

admitting: ContextVar[Sequence[BaseMessage]] = ContextVar("toolcall_admitting", default=())


class Notes(Mapping[str, Any]):
    """One middleware's own data. It is stored with the thread, but no state update, stream or result reaches it.

    Attributes:
        lock: Hold it to read and then write as one action, since tool calls run concurrently.
    """

    def __init__(self, journal: "Journal", owner: str, scope: str) -> None:
        self._journal, self._owner, self._scope = journal, owner, scope
        self.lock = journal.lock

    @property
    def _values(self) -> JSON:
        return self._journal.notes[self._scope].get(self._owner, {})

    def __getitem__(self, key: str) -> Any:
        return self._values[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values.copy())

    def __len__(self) -> int:
        return len(self._values)

    def __setitem__(self, key: str, value: Any) -> None:
        self._journal.record("note", owner=self._owner, scope=self._scope, key=key, value=value)


@dataclass(kw_only=True)
class Runtime(Generic[ContextT]):
    """The run that a hook is called in.

    Attributes:
        context: What the caller passed as `context=`.
        config: The run's config.
        store: The agent's store, which outlives threads.
        stream_writer: Sends a value to the `"custom"` stream.
        tools: The agent's tools.
    """

    context: ContextT = None  # type: ignore[assignment]
    config: JSON = field(default_factory=dict)
    store: Any = None
    stream_writer: Callable[[Any], None] = field(default=lambda _: None)
    tools: Sequence[BaseTool] = ()

    @property
    def called_from(self) -> str:
        """Names the tool calls that this run is inside, alike in every replay. Empty if there are none."""
        return running("runtime").run.admit.called_from

    @property
    def arriving(self) -> Sequence[BaseMessage]:
        """In `filter_message`, all the messages of the input or update that is being filtered, as they came."""
        return admitting.get()

    def notes(self, owner: "AgentMiddleware[Any, Any]", scope: Literal["thread", "run"] = "thread") -> Notes:
        """`owner`'s own data. That of the `"run"` survives pauses and crashes, and is emptied by a new input."""
        return Notes(running("notes").run.journal, owner.name, scope)

    async def sleep(self, seconds: float) -> None:
        """Wait, under `invoke` or `ainvoke`. For `@inline` hooks."""
        await sleep(seconds, _blocking())

    async def call(self, function: Callable[..., Any], *args: Any) -> Any:
        """Call a `def` or `async def` that may block, under `invoke` or `ainvoke`. For `@inline` hooks."""
        return await call_hook(function, args, _blocking())

    async def ask(self, model: BaseChatModel | Any, messages: MessagesLike, **options: Any) -> AIMessage | Any:
        """Call a model on the side, under `invoke` or `ainvoke`. The reply is not streamed or stored."""
        if isinstance(model, StructuredModel):  # Its reply has a cost even if it holds no answer.
            return model.answer_in(await self.ask(model.model, messages, **options))
        reply = await resolve((model.invoke if _blocking() else model.ainvoke)(messages, **options))
        await running("runtime").run.report_usage(reply, _blocking())
        return reply

    async def filter(self, message: BaseMessage) -> BaseMessage:
        """`message` after every `filter_message`, for one that is used before it is stored. For `@inline` hooks."""
        filtered: BaseMessage = await running("runtime").run.admit.message(message)
        return filtered


@dataclass(kw_only=True)
class CallRuntime(ToolRuntime[Any, Any], Runtime[Any]):
    """The `ToolRuntime` of a call in an agent, which has all that a `Runtime` has."""


def call_hook(function: Callable[..., Any], args: Sequence[Any], blocking: bool) -> Awaitable[Any]:
    """Call a hook or a callback: in place if it is `@inline`, and otherwise where it can block no event loop."""
    if getattr(function, "inline", None) is True:
        return resolve(function(*args))
    return call(function, *args, blocking=blocking)


def _blocking() -> bool:
    """An `async def` hook that is not inline runs on an event loop even under `invoke`."""
    run = running("runtime").run
    return run.blocking and running_loop() in (None, run.callers_loop)


def get_stream_writer() -> Callable[[Any], None]:
    """The running agent's `runtime.stream_writer`, for code that has no runtime at hand."""
    return running("get_stream_writer").run.runtime.stream_writer
