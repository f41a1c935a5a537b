"""Keeps personal data out of requests, streams and stored threads."""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Literal, TypedDict

from toolcall import AIMessageChunk, BaseMessage, ToolMessage

from ...errors import ResumeError
from ...hooks.middleware import AgentMiddleware, inline
from ...hooks.requests import ToolCallRequest
from ...hooks.runtime import Runtime
from .._settings import one_of, whole
from .detectors import BUILT_IN, Detector, Span, mask_other, matches_of
from .messages import MessageScrubber, rewritten, texts_in
from .streams import ReplyScrubber
from .text import Scrubber
from .vault import Vault, placeholder_pattern


class PIIMatch(TypedDict):
    """One value that a detector found, at `text[start:end]`."""

    type: str
    value: str
    start: int
    end: int


DetectorFunction = Callable[[str], Iterable[PIIMatch | Mapping[str, Any]]]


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

    tool_layer = 2  # Inside approval, so that a reviewer and the stored question see placeholders.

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
        if not (isinstance(pii_type, str) and re.fullmatch(r"[\w -]{1,48}", pii_type)):
            raise ValueError(f'pii_type is one short name, such as "email" or "api_key"; not {pii_type!r:.80}.')
        if detector is None:
            self._detector = BUILT_IN[one_of("Without a detector, pii_type", pii_type, *BUILT_IN)]
        else:
            self._detector = Detector(_finder(detector), mask_other)
        if max_length is not None:
            if detector is None:
                raise ValueError("max_length is for a detector of your own.")
            self._detector = replace(self._detector, reach=whole("max_length", max_length, 1) + 1)
        self.pii_type = re.sub(r"\W", "_", pii_type)
        self.strategy = one_of("strategy", strategy, "block", "redact", "mask", "hash", "tokenize")
        self.apply_to_input, self.apply_to_output = apply_to_input, apply_to_output
        self.apply_to_tool_results = apply_to_tool_results
        self.name = f"{self.name}[{self.pii_type}{'' if strategy == 'redact' else f',{strategy}'}]"
        self._may_block, self._placeholder = callable(detector), placeholder_pattern(self.pii_type)

    @inline
    async def filter_message(self, message: BaseMessage, runtime: Runtime[Any]) -> Any:
        """Scrub a message on its way into the log."""
        if self.strategy == "tokenize":
            self._reserve(message, runtime)
        if not (scrubber := self._scrubber(self._covers(message), runtime)):
            return None
        about = message.additional_kwargs
        if about.get("summary") is True and self.strategy == "block":
            scrubber.strategy = "redact"  # It would be written again, and blocked again, at every later turn.
        if is_edit := about.get("written_by") == "reviewer":
            await self._run(scrubber.spare, texts_in(about.get("shown")), runtime)
        scrubbed = await self._run(MessageScrubber(scrubber).message, message, runtime)
        if is_edit and scrubber.replaced and self.strategy != "tokenize":
            raise ResumeError(
                f"The edit is refused. It adds a value of the type {self.pii_type}, which {self.name} would remove "
                'before the tool got it. With strategy="tokenize" a tool can be given such a value.'
            )
        return scrubbed

    @inline
    async def filter_stream(self, chunk: AIMessageChunk, held: dict[str, Any], runtime: Runtime[Any]) -> Any:
        """Scrub a reply as it arrives."""
        if "reply" not in held:
            scrubber = self._scrubber(self.apply_to_output, runtime)
            held["reply"] = scrubber and ReplyScrubber(scrubber)
        return held["reply"] and await self._run(held["reply"].feed, chunk, runtime)

    @inline
    async def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        """Give the tool the real values of the placeholders in its arguments, or refuse the call."""
        if self.strategy != "tokenize":
            return await handler(request)
        call, notes = request.tool_call, request.runtime.notes(self)
        values = {placeholder: notes.get(placeholder) for placeholder in self._placeholders(call["args"])}
        if unknown := [placeholder for placeholder, value in values.items() if value is None]:
            text = f"Error: {call['name']} was not run, since no value is known for {unknown[0]}. Ask for it again."
            return ToolMessage(text, tool_call_id=call["id"], name=call["name"], status="error")
        args = rewritten(call["args"], partial(self._placeholder.sub, lambda found: str(values[found[0]])))
        return await handler(request.override(tool_call={**call, "args": args}))

    def _covers(self, message: BaseMessage) -> bool:
        about = message.additional_kwargs
        if about.get("summary") is True:  # It repeats what the switches let through.
            return self.apply_to_input and self.apply_to_output and self.apply_to_tool_results
        if about.get("written_by") == "reviewer":
            return self.apply_to_input or self.apply_to_output
        if message.type == "ai" or about.get("written_by") == "agent":  # A correction quotes the model.
            return self.apply_to_output
        return self.apply_to_tool_results if message.type == "tool" else self.apply_to_input

    def _placeholders(self, value: Any) -> list[str]:
        return self._placeholder.findall("\n".join(texts_in(value)))

    def _reserve(self, message: BaseMessage, runtime: Runtime[Any]) -> None:
        """Keep placeholders from elsewhere, as in a history that is passed back, from being given to new values."""
        together, notes = runtime.arriving, runtime.notes(self)
        messages = together if together and together[0].id == message.id else [message]
        for placeholder in self._placeholders([(m.content, getattr(m, "tool_calls", ())) for m in messages]):
            with notes.lock:
                if placeholder not in notes:
                    notes[placeholder] = None

    def _scrubber(self, detects: bool, runtime: Runtime[Any]) -> Scrubber | None:
        """A value that has a placeholder is replaced wherever it comes back, whatever the switches say."""
        if not (notes := runtime.notes(self)) and not detects:
            return None
        vault = Vault(self.pii_type, notes, runtime.called_from)
        return Scrubber(self.pii_type, self.strategy, self._detector, detects, vault)

    async def _run(self, scrub: Callable[[Any], Any], item: Any, runtime: Runtime[Any]) -> Any:
        return await runtime.call(scrub, item) if self._may_block else scrub(item)


def _finder(detector: Any) -> Callable[[str], Iterable[Span]]:
    if isinstance(detector, str | re.Pattern):
        if not (isinstance(source := getattr(detector, "pattern", detector), str) and source):
            raise ValueError(f"detector must be a pattern of text, not empty or of bytes: {detector!r:.80}.")
        try:
            return matches_of(re.compile(detector))
        except re.error as error:
            raise ValueError(f"detector is not a valid regular expression: {error}.") from None
    if not callable(detector) or inspect.iscoroutinefunction(detector):
        raise TypeError(f"detector is a regular expression or a plain function of a text, not {detector!r:.80}.")

    def find(text: str) -> Iterator[Span]:
        for match in detector(text) or ():
            start, end = (match.get("start"), match.get("end")) if isinstance(match, Mapping) else (None, None)
            if not (isinstance(start, int) and isinstance(end, int) and 0 <= start <= end <= len(text)):
                raise ValueError('A PII detector must give dicts whose "start" and "end" are places in the text.')
            yield start, end

    return find
