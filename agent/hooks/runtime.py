"""What a run offers its hooks."""

from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Generic

from toolcall import AIMessage, BaseChatModel, BaseMessage, BaseTool, ToolMessage, convert_to_messages
from toolcall._internal.concurrency import resolve
from toolcall._internal.json import JSON
from toolcall._internal.mode import ASYNC, Mode
from toolcall.chat_models.receipts import Receipts
from toolcall.chat_models.structured import StructuredModel
from toolcall.messages.convert import MessagesLike
from toolcall.tools.runtime import ContextT, ToolRuntime
from toolcall.wire.approvals import without_approvals

from .notes import Lifetime, Named, Notes, open_notes
from .pauses import Pause
from .placeholders import Placeholders
from .scope import RunHandle, current_scope, mode_here, require_scope
from .stream_filtering import filter_for_stream

# Set around a `filter_message` hook, which has no `FilterContext` to read these from.
arriving_messages: ContextVar[Sequence[BaseMessage]] = ContextVar("toolcall_arriving", default=())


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
        """Names the tool calls that this run is inside, the same after every resume. Empty if there are none."""
        return _current_run().called_from

    @property
    def arriving(self) -> Sequence[BaseMessage]:
        """In `filter_message`, what `FilterContext.arriving` holds."""
        return arriving_messages.get()

    def notes(self, owner: Named, scope: Lifetime = "thread") -> Notes:
        """Return a middleware's own data.

        Notes of the `"run"` survive pauses and crashes, but not a new input. `"local"` notes are the same, except
        that a middleware that covers sub-agents has separate ones inside each.
        """
        return open_notes(require_scope("notes").run, owner, scope)

    def placeholders(self, owner: Named, kind: str) -> Placeholders:
        """Return the thread's placeholders of the form `<KIND_token:...>`. Tools get the values in their place."""
        run = require_scope("placeholders").run
        return Placeholders(run, run.home_of(owner), kind)

    async def sleep(self, seconds: float) -> None:
        """Wait, under `invoke` or `ainvoke`. For `@inline` hooks."""
        await mode_here().sleep(seconds)

    async def call(self, function: Callable[..., Any], *args: Any) -> Any:
        """Call a `def` or `async def` that may block, under `invoke` or `ainvoke`. For `@inline` hooks."""
        return await call_hook(function, args, mode_here())

    async def ask(self, model: BaseChatModel | Any, messages: MessagesLike, **options: Any) -> AIMessage | Any:
        """Call a model on the side, under `invoke` or `ainvoke`. The reply is not streamed or stored."""
        if isinstance(model, StructuredModel):
            # Asked in two steps, because the reply has a cost even if it holds no answer.
            reply = await self.ask(model.model, messages, **options)
            return model.answer_in(reply)

        run = _current_run()
        mode = run.mode_here()
        invoke = model.invoke if mode.blocking else model.ainvoke
        if isinstance(model, BaseChatModel):
            # Only the call whose reply is stored may use an approval.
            messages = without_approvals(convert_to_messages(messages))
        receipts = Receipts()
        with receipts.kept():
            reply = await resolve(invoke(messages, **options))
        await run.report_usage(reply, receipts.calls_for(reply), mode)
        return reply

    async def filter(self, message: BaseMessage) -> BaseMessage:
        """Return `message` after every filter, for one that is used before it is stored. For `@inline` hooks."""
        return await _current_run().filter_message(message)

    async def shorten_for_model(self, messages: Sequence[BaseMessage]) -> list[BaseMessage]:
        """Return `messages` after every `shorten_for_model` hook, to measure what is sent. For `@inline` hooks."""
        shortened = list(messages)
        for hook in _current_run().shorteners:
            shortened = await hook(shortened, mode=mode_here())
        return shortened


@dataclass(kw_only=True)
class CallRuntime(ToolRuntime[Any, Any], Runtime[Any]):
    """The `ToolRuntime` of a call in an agent, which has all that a `Runtime` has."""

    # These two make it a `ProgressRuntime`, for an MCP server's tools.

    def has_custom_reader(self) -> bool:
        """Return whether anyone reads what `stream_writer` is given."""
        scope = current_scope.get()
        return scope is not None and "custom" in scope.run.channel.modes

    async def filter_progress(self, report: ToolMessage) -> str | None:
        """Return the text of a report after the filters of this agent and those above it. It needs an event loop."""
        run, *outer_runs = _current_run().lineage()
        filtering_runs = [run, *(outer for outer in outer_runs if outer.has_filters_of_its_own)]
        try:
            filtered = await filter_for_stream(report, filtering_runs, ASYNC)
        except (Exception, Pause):  # A filter refuses the text, which must not stop a call that is under way.
            return None
        return filtered.text


def call_hook(function: Callable[..., Any], args: Sequence[Any], mode: Mode) -> Awaitable[Any]:
    """Call a hook or a callback: in place if it is `@inline`, and otherwise where it cannot block an event loop."""
    if getattr(function, "inline", None) is True:
        return resolve(function(*args))
    return mode.call(function, *args)


def get_stream_writer() -> Callable[[Any], None]:
    """Return the running agent's `runtime.stream_writer`, for code that has no runtime at hand."""
    return require_scope("get_stream_writer").run.stream_writer


def _current_run() -> RunHandle:
    return require_scope("runtime").run
