"""A reply whose text is searched for reasoning and calls. It works on every wire, as no decoder knows of it."""

from collections.abc import Container
from contextlib import suppress

from .._internal.json import JSON, MAX_CALLS
from ..messages import AIMessage, AIMessageChunk
from ..messages.arguments import parse_arguments
from ..messages.chunks import make_chunk
from .assistant_content import WRITTEN_BETWEEN
from .citations import without_markup
from .part import Part
from .reply import Reply
from .text_calls.findings import Findings, Passage, ThinkBlock
from .text_calls.live import LiveView, ThinkSplitter
from .text_calls.scanner import Scanner
from .text_calls.settings import TextSettings
from .toolset import Toolset

LEAKED = (
    "This call was written in the reply's text, so it did not run. Make it again as a real tool call. "
    '(If this keeps happening, turn on the server\'s tool parser, or set text_tool_calls="run".)'
)
MAYBE_REPEATED = (
    "This call was written in the text, beside a real call of the same tool. Only the real one counts. "
    "Make this one again only if it is a different call."
)
MAYBE_A_DRAFT = (
    "The reply was cut off, and this call may be only a draft in unfinished reasoning, so it did not run. "
    "If you meant it, make it again, with fewer words around it."
)


def start_reply(
    settings: TextSettings,
    toolset: Toolset,
    origin: str,
    taken: Container[str] = (),
    seed: str = "",
    stream: bool = False,
) -> Reply:
    """Return the reply that a decoder is to write to. `stream` says whether its chunks will be shown."""
    if settings.mode == "off":
        return Reply(toolset, origin, taken, seed)
    return TextReply(settings, stream, toolset, origin, taken, seed)


class TextReply(Reply):
    """Keeps the text as the decoder wrote it until the reply ends, so that the message cannot depend on any split."""

    def __init__(
        self, settings: TextSettings, stream: bool, toolset: Toolset, origin: str, taken: Container[str], seed: str
    ) -> None:
        super().__init__(toolset, origin, taken, seed)
        self._settings = settings
        self._takes_calls_out = settings.runs_calls and toolset.checked
        self._call_ids: dict[int, str] = {}  # By a call's place among the passages.
        self._is_streamed = stream
        self._needs_view = False  # Text has begun, and chunks may have to be rewritten.
        self._view: LiveView | None = None
        self._splitter: ThinkSplitter | None = None

    def add(self, kind: str, text: str | None = None, native: JSON | None = None) -> Part:
        """Start a block."""
        if kind == "text" and self._view is None:
            self._needs_view = self._is_streamed
        return super().add(kind, text, native)

    def take(self) -> list[AIMessageChunk]:
        """Return the chunks made since the last time, without the markup."""
        chunks = super().take()
        if not self._needs_view:
            return chunks
        if self._view is None:
            if not any(chunk.text for chunk in chunks):
                return chunks
            self._view = self._start_view()
        chunks = self._view.rewrite(chunks, self.id)
        if self._splitter and self._splitter.is_done:
            self._needs_view = False
        return chunks

    def settle(self) -> AIMessage:
        """Return the finished message, with the reasoning and the calls that its text held."""
        chunks = self.take()
        if self._view and self._needs_view:
            chunks += self._view.end(self._ending.early, self.id)
        self._needs_view = False

        text_parts = [part for part in self.parts if part.kind == "text"]
        text = "".join(part.text for part in text_parts)
        if text and self._may_have_markup(text):
            scanner = self._scanner()
            scanner.cursor.feed(text)
            scanner.cursor.end(self._ending.early)
            self._rewrite_text(text_parts, text, scanner.findings)
            first_added = len(self.calls)
            if self.toolset.checked:
                self._add_calls(scanner.findings)
            if not self._takes_calls_out:
                chunks += [self._announcement(call) for call in self.calls[first_added:]]
        self.chunks = chunks
        return super().settle()

    def _may_have_markup(self, text: str) -> bool:
        return self._takes_calls_out or self._starts_in_reasoning() or self._settings.grammar.has_marker_in(text)

    def _starts_in_reasoning(self) -> bool:
        if not self._settings.starts_in_reasoning:
            return False
        # A server that has sent reasoning before the text has closed the template's block itself.
        kinds = [part.kind for part in self.parts if part.kind in ("reasoning", "text")]
        return kinds[:1] != ["reasoning"]

    def _scanner(self) -> Scanner:
        return Scanner(
            self._settings.grammar,
            self.toolset,
            reads_unmarked=self._takes_calls_out,
            starts_in_reasoning=self._starts_in_reasoning(),
        )

    def _start_view(self) -> LiveView:
        reader: Scanner | ThinkSplitter
        if self._takes_calls_out:
            reader = self._scanner()
        else:
            reader = self._splitter = ThinkSplitter(self._starts_in_reasoning())
        return LiveView(reader.cursor, reader.findings, self._identify, len(self.calls))

    def _identify(self, place: int, call: Passage) -> tuple[str, str]:
        """Return a call's id, which is the same in its preview and in the message, and its tool's own name."""
        stand_in = Part("tool_call", None)
        stand_in.name = call.name
        stand_in.given_id = call.id
        stand_in.index = MAX_CALLS + place  # No call that the server parsed has it.
        if place not in self._call_ids:
            is_usable = call.id and call.id not in self._taken and call.id not in self._ids
            self._call_ids[place] = call.id if is_usable else self._make_id(stand_in)
            self._ids.add(self._call_ids[place])
        return self._call_ids[place], self._own_name(stand_in)

    # The text.

    def _rewrite_text(self, text_parts: list[Part], text: str, findings: Findings) -> None:
        reasoning_parts = []
        visible = text
        markup = []
        if findings.think:
            reasoning_parts.append(_think_part(text, findings.think))
            visible = text[findings.think.end :]
            markup = [(0, findings.think.end)]
        if self._takes_calls_out:
            visible = "".join(passage.text for passage in findings.after_thinking("text"))
            markup = findings.markup
            for passage in findings.after_thinking("reasoning"):
                reasoning_parts.append(_part("reasoning", passage.text))
        if visible == text:
            return

        if self.cited:
            self.cited = without_markup(self.cited, self.parts, markup, visible)
        for part in text_parts:
            part.pieces = []
            part.held = ""
        text_parts[0].pieces = [visible]
        position = self.parts.index(text_parts[0])
        self.parts[position:position] = reasoning_parts

    # The calls.

    def _add_calls(self, findings: Findings) -> None:
        parsed_by_server = [(call.name, _arguments(call.text)) for call in self.calls]
        names_parsed = {name for name, _ in parsed_by_server}
        may_be_drafts = self._may_be_unfinished_reasoning(findings)
        for place, passage in enumerate(findings.passages):
            if passage.kind != "call" or place < findings.think_passages:
                continue
            # Some servers parse a call and also leave it in the text. It must not run twice.
            is_suspect = passage.name in names_parsed
            if is_suspect and (passage.name, _arguments(passage.text)) in parsed_by_server:
                continue

            call_id, _ = self._identify(place, passage)
            call = self.add_call(None, passage.name, passage.text)
            call.id = call_id
            call.given_id = passage.id or call_id
            call.closed = True
            if is_suspect:
                self.refuse(call, "leaked", MAYBE_REPEATED)
            elif not self._takes_calls_out:
                self.refuse(call, "leaked", LEAKED)
            elif passage.refusal:
                self.refuse(call, *passage.refusal)
            elif may_be_drafts:
                self.refuse(call, "cut_off", MAYBE_A_DRAFT)

    def _may_be_unfinished_reasoning(self, findings: Findings) -> bool:
        """Return whether the text may be a think block that the chat template opened and the token limit cut.

        It is not, if the reply has reasoning elsewhere. Nor is a text of nothing but calls: reasoning has words.
        """
        has_reasoning = any(part.kind == "reasoning" for part in self.parts)
        has_words = any(passage.text.strip() for passage in findings.after_thinking("text"))
        return self._ending.early and has_words and not has_reasoning

    def _announcement(self, call: Part) -> AIMessageChunk:
        """Return the chunk for a call that had no preview, as a front end must see a call before its result."""
        return make_chunk(("", "", None, False, call.index, call.id, self._own_name(call), call.text), self.id)


def _part(kind: str, text: str) -> Part:
    part = Part(kind, None)
    part.pieces = [text]
    return part


def _think_part(text: str, block: ThinkBlock) -> Part:
    """Return the reasoning, with the tags and white space around it, so that it can go back exactly as it came."""
    inner = text[block.inner_start : block.inner_end]
    reasoning = inner.strip()
    start = block.inner_end - len(inner.lstrip())
    part = _part("reasoning", reasoning)
    part.native = {WRITTEN_BETWEEN: [text[:start], text[start + len(reasoning) : block.end]]}
    return part


def _arguments(text: str) -> object:
    with suppress(ValueError):
        return parse_arguments(text)
    return text
