"""Divides a reply's text into visible text, reasoning and calls."""

import re

from ...messages.types import Fault
from ..toolset import Toolset
from . import markdown
from .calls import CallReader
from .cursor import SPACE, Cursor, Stops, Unreadable, discard
from .findings import Findings, Passage
from .format import Syntax
from .formats import RESULT_MARKER, THINK_TAGS
from .grammar import Candidates, Grammar
from .template import Template
from .thinking import copy_reasoning, end_block, read_leading_block

CUT_OFF = "The call was cut off before its end, so it did not run. Make it again in full, shorter if it was too long."
AFTER_BROKEN = "This call may be part of the unreadable one before it, so it did not run. Make it again."
AFTER_RESULT = "This call follows a result that you wrote yourself, so it did not run. Wait for the real result."

# What follows a marker that a sentence only mentions: punctuation, or a space and the next word.
_SENTENCE_GOES_ON = re.compile(r"""[.,;:!?)\]*/"'”’…]| [\w(]""")
_BEFORE_A_MENTION = (" ", '"', "'", "(")
_END_OF_PYTHON_LIST = ")]"


class Scanner:
    """Reads one text from `cursor` into `findings`.

    Args:
        reads_unmarked: Whether a reply that is nothing but a call in JSON or Python counts.
        starts_in_reasoning: Whether the chat template has opened a think block.
    """

    def __init__(self, grammar: Grammar, toolset: Toolset, *, reads_unmarked: bool, starts_in_reasoning: bool) -> None:
        self.cursor = Cursor()
        self.findings = Findings()
        self._grammar = grammar
        self._toolset = toolset
        self._reads_unmarked = reads_unmarked
        self._code = markdown.CodeTracker(self.cursor, self.findings.add_text)
        self._starts_as_json = False
        self._has_calls = False
        self._later_refusal: tuple[Fault, str] | None = None  # Why no call from here on may run.
        self.cursor.start(self._read(starts_in_reasoning))

    async def _read(self, starts_in_reasoning: bool) -> None:
        cursor = self.cursor
        await read_leading_block(cursor, self.findings, starts_in_reasoning)
        await self._read_start()
        while stop := await cursor.copy_until(self._grammar.stops, self.findings.add_text):
            if await self._read_at_marker(stop):
                continue
            if stop in markdown.CHARACTERS:
                await self._code.read(stop)
            else:
                self.findings.add_text(await cursor.take(len(stop)))
        self.findings.flush()

    async def _read_at_marker(self, stop: str) -> bool:
        """Read what starts at a marker. Return `False` if none is next, or if it is only text."""
        for marker in self._grammar.markers_starting_with(stop[0]):
            if await self.cursor.sees(marker):
                if await self._code.read_if_in_span() or await self._read_think_tag():
                    return True
                if self._has_calls and await self.cursor.sees(RESULT_MARKER):
                    self._later_refusal = ("not_allowed", AFTER_RESULT)
                return await self._read_markup(self._grammar.candidates[marker])
        return False

    async def _read_markup(self, candidates: Candidates) -> bool:
        start = self.cursor.position
        is_markup = (
            await self._read_call(candidates.calls)
            or await self._read_section(candidates.sections)
            or await self._read_reasoning(candidates.reasoning)
            or await self._read_framing(candidates)
            or await self._read_unknown_call(candidates.calls + candidates.sections)
        )
        if is_markup:
            self.findings.add_markup(start, self.cursor.position)
        return is_markup

    async def _is_mentioned(self, marker: str = "") -> bool:
        """Return whether a sentence goes on after `marker`, which is next."""
        ahead = await self.cursor.peek(len(marker) + 2)
        return bool(_SENTENCE_GOES_ON.match(ahead, len(marker)))

    # The start of a reply.

    async def _read_start(self) -> None:
        cursor = self.cursor
        await cursor.copy(SPACE, self.findings.add_text)
        self._starts_as_json = await cursor.peek() in ("{", "[")
        for syntax in self._grammar.leading:
            if await cursor.sees(syntax.first.marker) and await self._read_markup(self._grammar.leading_candidates):
                return
        if not self._reads_unmarked:
            return
        for syntax in self._grammar.unmarked:
            start = cursor.position
            is_call = await self._is_whole_reply(syntax)
            cursor.rewind(start)
            if is_call:
                await self._read_call([syntax])
                self.findings.add_markup(start, self.cursor.position)
                return

    async def _is_whole_reply(self, syntax: Syntax) -> bool:
        """Read on, and return whether the rest of the text is calls in this format, whole, broken or cut off."""
        cursor = self.cursor
        trial = CallReader(cursor, syntax, self._toolset, Findings())
        if not await trial.begin():
            return False
        try:
            await trial.finish()
        except Unreadable:
            if not (trial.calls and trial.calls[0].name):
                return False
            if syntax.body != "python_calls":
                return not await cursor.peek()
            # A call with a value such as `12 * 50` must not pass for an answer.
            if await cursor.peek():
                await cursor.copy_until(Stops([_END_OF_PYTHON_LIST]), discard)
                if not await cursor.skip(_END_OF_PYTHON_LIST):
                    return False
        await cursor.skip_space()
        for template in self._grammar.framing:
            await template.match(cursor)
        await cursor.skip_space()
        return not await cursor.peek()

    # Calls.

    async def _read_call(self, syntaxes: list[Syntax]) -> bool:
        """Read a call in the first of the formats that fits, and return whether any did."""
        for syntax in syntaxes:
            reader = CallReader(self.cursor, syntax, self._toolset, self.findings)
            if not await reader.begin():
                continue
            self._has_calls = True
            try:
                await reader.finish()
            except Unreadable as fault:
                await self._refuse(reader.calls, syntax, str(fault))
            else:
                self._accept(reader.calls, syntax)
            return True
        return False

    def _accept(self, calls: list[Passage], syntax: Syntax) -> None:
        for call in calls:
            if not syntax.first.marker and self.cursor.was_cut:
                call.refusal = ("cut_off", CUT_OFF)  # More words would have made it text.
            else:
                call.refusal = self._later_refusal

    async def _read_section(self, syntaxes: list[Syntax]) -> bool:
        cursor = self.cursor
        start = cursor.position
        for syntax in syntaxes:
            if await syntax.section[0].match(cursor) is not None:
                break
        else:
            return False
        if await self._is_mentioned():
            cursor.rewind(start)
            return False

        variants = [other for other in syntaxes if other.format.section == syntax.format.section]
        closing = syntax.section[1]
        is_empty = True
        while True:
            await cursor.skip_space()
            if await closing.match(cursor) is not None:
                return True
            if not await self._read_call(variants):
                if not is_empty and await self._skip_unfinished(closing):
                    return True
                await self._refuse([], syntax, "it is not in the form of a call")
                if not await cursor.peek():
                    return True
            is_empty = False

    async def _skip_unfinished(self, template: Template) -> bool:
        """Read the rest of the text if it is only the start of `template`, and return whether it was."""
        markup = " ".join(template.literals)
        rest = await self.cursor.peek(len(markup))
        return markup.startswith(rest) and await self.cursor.skip(rest)

    async def _read_unknown_call(self, syntaxes: list[Syntax]) -> bool:
        """Read markup that starts like a call and fits no format, so that it does not pass for an answer."""
        for syntax in syntaxes:
            marker = syntax.first.marker
            if await self.cursor.sees(marker) and not await self._is_mentioned(marker):
                await self.cursor.skip(marker)
                await self._refuse([], syntax, "it is not in the form of a call")
                return True
        return False

    async def _refuse(self, calls: list[Passage], syntax: Syntax, reason: str) -> None:
        """Refuse the calls of some broken markup, and read on to its end."""
        cursor = self.cursor
        self._has_calls = True
        calls = calls or [self.findings.add_call()]
        start = cursor.position
        last_literal = syntax.closing.literals[-1:]
        next_markers = [template.marker for template in syntax.section[1:] or [syntax.opening] if template.marker]
        ending = await cursor.copy_until(Stops(last_literal or next_markers), calls[-1].pieces.append)
        skipped = cursor.since(start)
        if ending and (last_literal or (syntax.section and not skipped)):
            await cursor.skip(ending)
        if '"' in skipped or "'" in skipped:
            # That ending may have been inside a string, and then what looks like a later call is this one's data.
            self._later_refusal = ("malformed", AFTER_BROKEN)

        refusal: tuple[Fault, str] = ("malformed", f"The call cannot be read, as {reason}. Make it again.")
        if ending is None and (cursor.was_cut or not skipped):
            refusal = ("cut_off", CUT_OFF)
        for call in calls:
            call.refusal = refusal

    # Reasoning and framing.

    async def _read_think_tag(self) -> bool:
        cursor = self.cursor
        for start_tag, end_tag in THINK_TAGS.items():
            if await cursor.sees(start_tag) and not await self._is_mentioned(start_tag):
                # Only a leading block is reasoning, but a call in any block is only a draft.
                await cursor.copy_until(Stops([end_tag]), self.findings.add_text)
                if await cursor.skip(end_tag):
                    self.findings.add_text(end_tag)
                return True
            if await cursor.sees(end_tag) and await self._ends_reasoning(end_tag):
                await end_block(cursor, self.findings, 0, end_tag)
                self._code = markdown.CodeTracker(cursor, self.findings.add_text)
                self._later_refusal = None
                await self._read_start()
                return True
        return False

    async def _ends_reasoning(self, end_tag: str) -> bool:
        """Return whether an end tag that nothing opened closes a block that the chat template opened."""
        if self.findings.think:
            return False
        before = self.cursor.behind(1)
        after = (await self.cursor.peek(len(end_tag) + 1)).removeprefix(end_tag)
        if self._has_calls or before in ("", "\n") or after == "\n":
            return True
        if self._starts_as_json:
            return False  # It is in a string, which holds no line break.
        is_mention = before in _BEFORE_A_MENTION and (not after or await self._is_mentioned(end_tag))
        return not is_mention

    async def _read_reasoning(self, tags: dict[str, str]) -> bool:
        for start_tag, end_tag in tags.items():
            if await self.cursor.sees(start_tag) and not await self._is_named_in_sentence(start_tag):
                await self.cursor.skip(start_tag)
                await copy_reasoning(self.cursor, [end_tag], self.findings.add_reasoning)
                await self.cursor.skip(end_tag)
                return True
        return False

    async def _read_framing(self, candidates: Candidates) -> bool:
        for template in candidates.framing:
            if not await self.cursor.sees(template.marker) or await self._is_named_in_sentence(template.marker):
                continue
            if await template.match(self.cursor) is not None:
                return True
        return False

    async def _is_named_in_sentence(self, marker: str) -> bool:
        """Return whether a sentence is under way on both sides of a marker that words may rightly follow."""
        return self.cursor.behind(1) in _BEFORE_A_MENTION and await self._is_mentioned(marker)
