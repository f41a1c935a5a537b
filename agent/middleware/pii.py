"""Keeps personal data out of requests, streams and stored threads."""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Literal, TypedDict

from toolcall import AIMessageChunk, BaseMessage

from ..runtime import Runtime
from ..types import ToolCallRequest
from ._pii_detectors import BUILT_IN, Detector, Span, mask_other, matches_of
from ._pii_message import MessageScrubber, rewritten
from ._pii_stream import ReplyScrubber
from ._pii_text import Scrubber
from ._settings import one_of, whole
from .base import AgentMiddleware, inline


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
        apply_to_input: Cover user and system messages, and the text of answers to a pause.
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
        self._may_block = callable(detector)

    @inline
    async def filter_message(self, message: BaseMessage, runtime: Runtime[Any]) -> Any:
        """Scrub a message on its way into the log."""
        switches = {"ai": self.apply_to_output, "tool": self.apply_to_tool_results}
        scrubber = self._scrubber(switches.get(message.type, self.apply_to_input), runtime)
        return scrubber and await self._run(MessageScrubber(scrubber).message, message, runtime)

    @inline
    async def filter_stream(self, chunk: AIMessageChunk, held: dict[str, Any], runtime: Runtime[Any]) -> Any:
        """Scrub a reply as it arrives."""
        if "reply" not in held:
            scrubber = self._scrubber(self.apply_to_output, runtime)
            held["reply"] = scrubber and ReplyScrubber(scrubber)
        return held["reply"] and await self._run(held["reply"].feed, chunk, runtime)

    @inline
    async def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        """Give the tool the real values of the placeholders in its arguments."""
        if vault := request.runtime.notes(self):
            restore = partial(re.sub, rf"<{self.pii_type}_token:\d+>", lambda found: vault.get(found[0], found[0]))
            call = request.tool_call
            request = request.override(tool_call={**call, "args": rewritten(call["args"], restore)})
        return await handler(request)

    def _scrubber(self, detects: bool, runtime: Runtime[Any]) -> Scrubber | None:
        """A value that has a placeholder is replaced wherever it comes back, whatever the switches say."""
        vault = runtime.notes(self)
        return Scrubber(self.pii_type, self.strategy, self._detector, detects, vault) if detects or vault else None

    async def _run(self, scrub: Callable[[Any], Any], item: Any, runtime: Runtime[Any]) -> Any:
        return await runtime.call(scrub, item) if self._may_block else scrub(item)


def _finder(detector: Any) -> Callable[[str], Iterable[Span]]:
    if isinstance(detector, str | re.Pattern):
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
