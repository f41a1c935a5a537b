"""Keeps personal data out of requests, streams and stored threads."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from enum import Enum, auto
from itertools import takewhile
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from toolcall import AIMessageChunk, BaseMessage, ToolMessage
from toolcall.messages import ToolCall

from ...errors import ResumeError
from ...hooks.calling import sync_or_async
from ...hooks.filters import FilterContext, context_of
from ...hooks.guards import mark_at_work, require_at_work
from ...hooks.hook import only_when_called
from ...hooks.middleware import AgentMiddleware, inline
from ...hooks.requests import ModelRequest, ToolCallRequest
from ...hooks.runtime import Runtime
from ...hooks.scope import current_scope
from ...hooks.texts import has_colliding_keys, rewrite, texts_in
from .._settings import one_of, whole
from .detectors import BUILT_IN, Detector, custom_detector
from .messages import MessageScrubber
from .streams import ReplyStream
from .text import Scrubber
from .vault import Vault, placeholder_pattern, reserve


class PIIMatch(TypedDict):
    """One value that a detector found, at `text[start:end]`."""

    type: str
    value: str
    start: int
    end: int


DetectorFunction = Callable[[str], Iterable[PIIMatch | Mapping[str, Any]]]


class _Kind(Enum):
    """The kind of value that is being filtered, which decides the `apply_to_...` settings that cover it."""

    INPUT = auto()
    OUTPUT = auto()
    TOOL_RESULT = auto()
    SUMMARY = auto()
    QUESTION = auto()
    REVIEWER_EDIT = auto()


_KINDS = {
    "arguments": _Kind.OUTPUT,
    "edit": _Kind.REVIEWER_EDIT,
    "error": _Kind.TOOL_RESULT,
    "question": _Kind.QUESTION,
    "review": _Kind.OUTPUT,
    "answer": _Kind.INPUT,
}
_SETTINGS_FOR_ARRIVALS = {"apply_to_input": _Kind.INPUT, "apply_to_tool_results": _Kind.TOOL_RESULT}
_FILTERS = ("filter_logged", "filter_message")
_PAUSE_KINDS = ("question", "review", "answer")


def _kind_of(value: Any, context: FilterContext) -> _Kind:
    if context.kind == "message":
        return _kind_of_message(value)
    return _KINDS[context.kind]


def _kind_of_message(message: BaseMessage) -> _Kind:
    written_by = message.additional_kwargs.get("written_by")
    if message.additional_kwargs.get("summary") is True:
        return _Kind.SUMMARY
    # What the agent writes is a correction, which quotes the model.
    if message.type == "ai" or written_by == "agent":
        return _Kind.OUTPUT
    if message.type == "tool":
        return _Kind.TOOL_RESULT
    return _Kind.INPUT


class PIIMiddleware(AgentMiddleware[Any, Any]):
    """Finds one type of value in each new message, before it is sent, streamed or stored.

    Args:
        pii_type: `"email"`, `"credit_card"`, `"ip"`, `"mac_address"`, `"url"`, or a name for your own `detector`.
        strategy: `"redact"`, `"mask"` and `"hash"` replace a value for good, and `"block"` raises
            `PIIDetectionError`. `"tokenize"` puts a placeholder in its place, and gives tools the real value back.
        detector: A regular expression, or a `def` from a text to its `PIIMatch`es.
        apply_to_input: Cover user and system messages, and answers to a pause.
        apply_to_output: Cover replies: their text, reasoning and call arguments, whole or streamed.
        apply_to_tool_results: Cover results, their artifacts and the text of errors.
        max_length: The most characters that your `detector` needs to see to find a value. A stream then holds back
            about that many. Without it, each streamed text is held back to its end.
    """

    # After approval, so that other wrappers and a reviewer see placeholders.
    tool_stage = "reveal"
    tool_layer = 2

    def __init__(
        self,
        pii_type: str,
        *,
        strategy: Literal["block", "redact", "mask", "hash", "tokenize"] = "redact",
        detector: str | re.Pattern[str] | DetectorFunction | None = None,
        apply_to_input: bool = True,
        apply_to_output: bool = False,
        apply_to_tool_results: bool = False,
        max_length: int | None = None,
    ) -> None:
        if not isinstance(pii_type, str) or not re.fullmatch(r"[\w -]{1,48}", pii_type):
            raise ValueError(f'pii_type is one short name, such as "email" or "api_key"; not {pii_type!r:.80}.')
        self._detector = _build_detector(pii_type, detector, max_length)
        self._detector_is_function = callable(detector)

        self.pii_type = re.sub(r"\W", "_", pii_type)
        self.strategy = one_of("strategy", strategy, "block", "redact", "mask", "hash", "tokenize")
        self.apply_to_input = apply_to_input
        self.apply_to_output = apply_to_output
        self.apply_to_tool_results = apply_to_tool_results
        self._placeholder_pattern = placeholder_pattern(self.pii_type)
        self.covers_subagents = strategy == "tokenize"

        label = self.pii_type
        if strategy != "redact":
            label += f",{strategy}"
        self.name = f"{self.name}[{label}]"

    if not TYPE_CHECKING:  # A type checker would take it to allow any attribute.

        def __setattr__(self, name: str, value: Any) -> None:
            if name in _SETTINGS_FOR_ARRIVALS and value and not getattr(self, name, True):
                self._refuse_if_too_late(name)
            super().__setattr__(name, value)

    def _refuse_if_too_late(self, setting: str) -> None:
        """Raise if a message that the model has yet to see was stored with a value that `setting` would cover."""
        scope = current_scope.get()
        if scope is None:
            return
        vault = Vault(self.pii_type, Runtime().placeholders(self, self.pii_type))
        scrubber = Scrubber(self.pii_type, "redact", self._detector, vault, detects_new=True)
        newest_first = reversed(scope.run.log.state.values["messages"])
        for message in takewhile(lambda message: message.type != "ai", newest_first):
            if _kind_of_message(message) is _SETTINGS_FOR_ARRIVALS[setting]:
                MessageScrubber(scrubber).scrub(message)
        if scrubber.replaced_count:
            raise RuntimeError(
                f"It is too late to turn on {setting}: {self.name} scrubs messages as they arrive, and has let a value "
                "through. Set it in the constructor. To choose for each run, override filter_logged."
            )

    @inline
    async def filter_logged(self, value: Any, context: FilterContext) -> Any:
        """Scrub a value on its way into the log."""
        mark_at_work(self)
        runtime = context.runtime
        if self.strategy == "tokenize":
            self._reserve_placeholders(value, context)

        kind = _kind_of(value, context)
        scrubber = self._build_scrubber(kind, runtime)
        if scrubber is None:
            return None
        if kind is _Kind.REVIEWER_EDIT:
            return await self._scrub_edit(value, context.questions, scrubber, runtime)
        if context.kind in _PAUSE_KINDS:
            return await self._run(MessageScrubber(scrubber).scrub_pause, value, runtime)
        return await self._run(MessageScrubber(scrubber).scrub, value, runtime)

    @inline
    async def filter_message(self, message: BaseMessage, runtime: Runtime[Any]) -> Any:
        """Scrub a message. This is for a subclass that overrides `filter_message` and calls `super()`."""
        return await PIIMiddleware.filter_logged(self, message, context_of(message, runtime))

    @inline
    async def filter_stream(self, chunk: AIMessageChunk, held: dict[str, Any], runtime: Runtime[Any]) -> Any:
        """Scrub a reply as it arrives."""
        if "reply" not in held:
            held["reply"] = self._open_stream(runtime)
        stream: ReplyStream | None = held["reply"]
        if stream is None:
            return None
        return await self._run(stream.feed, chunk, runtime)

    @sync_or_async
    async def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        """Give the tool the real values of the placeholders in its arguments, or refuse the call."""
        if self.strategy != "tokenize":
            require_at_work(self, "wrap_tool_call", *_FILTERS)
            return await handler(request)

        call = request.tool_call
        stored = request.runtime.placeholders(self, self.pii_type)
        values = {}
        for placeholder in self._placeholders_in(call["args"]):
            value = stored.get(placeholder)
            if value is None:
                return _refusal(call, placeholder)
            values[placeholder] = value

        def restore(text: str) -> str:
            return self._placeholder_pattern.sub(lambda match: values[match[0]], text)

        if values and has_colliding_keys(call["args"], restore):
            text = f"Error: {call['name']} was not run, since two keys of one object stand for the same value."
            return ToolMessage(text, tool_call_id=call["id"], name=call["name"], status="error")
        args = rewrite(call["args"], restore)
        return await handler(request.override(tool_call={**call, "args": args}))

    # LangChain scrubs in these three. Here the filters do, so each only checks that they are in place.

    @only_when_called
    def before_model(self, state: Any, runtime: Runtime[Any]) -> Any:
        """Return no update, since the messages were scrubbed as they arrived."""
        require_at_work(self, "before_model", *_FILTERS)

    @only_when_called
    def after_model(self, state: Any, runtime: Runtime[Any]) -> Any:
        """Return no update, since the reply was scrubbed as it arrived."""
        require_at_work(self, "after_model", *_FILTERS)

    @only_when_called
    def wrap_model_call(self, request: ModelRequest, handler: Callable[..., Any]) -> Any:
        """Pass the request on."""
        require_at_work(self, "wrap_model_call", *_FILTERS)
        return handler(request)

    def _covers(self, kind: _Kind) -> bool:
        """Return whether the settings ask for new values to be detected in this kind of value."""
        match kind:
            case _Kind.INPUT:
                return self.apply_to_input
            case _Kind.OUTPUT:
                return self.apply_to_output
            case _Kind.TOOL_RESULT:
                return self.apply_to_tool_results
            case _Kind.QUESTION:
                # A tool or a hook may quote a reply, or what it has looked up.
                return self.apply_to_output or self.apply_to_tool_results
            case _Kind.REVIEWER_EDIT:
                return self.apply_to_input or self.apply_to_output
            case _Kind.SUMMARY:
                # A summary may repeat whatever one of the settings has let through.
                return self.apply_to_input and self.apply_to_output and self.apply_to_tool_results

    def _build_scrubber(self, kind: _Kind, runtime: Runtime[Any]) -> Scrubber | None:
        """Return a scrubber for one message or reply, or `None` if there is nothing to look for."""
        detects_new = self._covers(kind)
        stored = runtime.placeholders(self, self.pii_type)
        # A value that has a placeholder is replaced wherever it comes back, whatever the settings cover.
        if not detects_new and not stored:
            return None

        strategy = self.strategy
        if kind is _Kind.SUMMARY and strategy == "block":
            # The summary would be written again, and blocked again, at every later turn.
            strategy = "redact"

        vault = Vault(self.pii_type, stored)
        return Scrubber(self.pii_type, strategy, self._detector, vault, detects_new=detects_new)

    def _open_stream(self, runtime: Runtime[Any]) -> ReplyStream | None:
        scrubber = self._build_scrubber(_Kind.OUTPUT, runtime)
        if scrubber is None:
            return None
        return ReplyStream(scrubber)

    async def _scrub_edit(self, edit: object, shown: object, scrubber: Scrubber, runtime: Runtime[Any]) -> Any:
        """Scrub the values that a reviewer has added to what they were `shown`, or refuse if that would lose one."""
        await self._run(scrubber.allow_values_in, texts_in(shown), runtime)
        scrubbed = await self._run(MessageScrubber(scrubber).scrub, edit, runtime)
        if scrubber.replaced_count and self.strategy != "tokenize":
            raise ResumeError(
                f"The edit is refused. It adds a value of the type {self.pii_type}, which {self.name} would remove "
                'before the tool got it. With strategy="tokenize" a tool can be given such a value.'
            )
        return scrubbed

    def _reserve_placeholders(self, value: Any, context: FilterContext) -> None:
        """Keep placeholders from elsewhere, as in a history that is passed back, from being given to new values."""
        contents = value
        if isinstance(value, BaseMessage):
            # The first message of a batch reserves for all of it, before any of its values is given a placeholder.
            batch = context.arriving
            is_first_of_batch = batch and batch[0].id == value.id
            messages = batch if is_first_of_batch else [value]
            contents = [(each.content, getattr(each, "tool_calls", ())) for each in messages]
        reserve(self._placeholders_in(contents), context.runtime.placeholders(self, self.pii_type))

    def _placeholders_in(self, value: object) -> list[str]:
        text = "\n".join(texts_in(value))
        return self._placeholder_pattern.findall(text)

    async def _run(self, work: Callable[[Any], Any], item: object, runtime: Runtime[Any]) -> Any:
        """Return `work(item)`. A user's detector function may block, so it is kept off the event loop."""
        if self._detector_is_function:
            return await runtime.call(work, item)
        return work(item)


def _build_detector(pii_type: str, given: object, max_length: int | None) -> Detector:
    if given is None:
        name = one_of("Without a detector, pii_type", pii_type, *BUILT_IN)
        if max_length is not None:
            raise ValueError("max_length is for a detector of your own.")
        return BUILT_IN[name]

    detector = custom_detector(given)
    if max_length is None:
        return detector
    # It takes one more character to see that a value has ended.
    return replace(detector, max_length=whole("max_length", max_length, 1) + 1)


def _refusal(call: ToolCall, placeholder: str) -> ToolMessage:
    text = f"Error: {call['name']} was not run, since no value is known for {placeholder}. Ask for it again."
    return ToolMessage(text, tool_call_id=call["id"], name=call["name"], status="error")
