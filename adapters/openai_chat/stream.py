"""Reads a Chat Completions stream."""

from toolcall._internal.json import JSON
from toolcall.wire import Part, Reply, failure
from toolcall.wire.part import NO_ARGUMENTS

from ..citations.openai import SOURCE_LISTS
from .custom_tools import CUSTOM_CALL
from .fragments import CallAssembler
from .reply import ChatParser, WholeCall, calls_in, whole_call

# What some hosts add to a chunk after the first, beside its choices.
_HEADER_KEYS = frozenset({"x_groq", *SOURCE_LISTS})


class ChatDecoder(ChatParser):
    """Reads `choices[0]`, whole or streamed. A finish reason or `[DONE]` is the end marker."""

    def __init__(self, reply: Reply) -> None:
        super().__init__(reply)
        self._assembler = CallAssembler(reply)
        self._saw_choices = False
        self._restated: JSON = {}  # The whole message, which some hosts add to their closing chunk.

    def event(self, event: JSON) -> None:
        """Read a chunk."""
        # This runs for every piece of a stream, so it reads a delta in place and skips the fields that it can.
        if not self.reply.id or event.get("usage") or not _HEADER_KEYS.isdisjoint(event):
            self._read_header(event)

        choices = event.get("choices")
        if choices is not None:
            self._saw_choices = True
        if not choices:
            if event.get("object") == "error":
                raise failure(event)
            return

        for choice in choices:
            if choice.get("index"):
                continue
            delta = choice.get("delta")
            if delta:
                if len(delta) > 1 or "tool_calls" not in delta:
                    self._read_content(delta)
                for fragment in delta.get("tool_calls") or calls_in(delta):
                    self._assembler.add(fragment)
            elif choice.get("message") and not self.reply.parts:  # A whole reply, sent as one event.
                self.whole(event)
            else:
                self._keep_restated(choice)

            if choice.get("usage") and not event.get("usage"):
                self._read_usage(choice["usage"])
            if choice.get("finish_reason") or "error" in choice:
                self._keep_restated(choice)
                self._read_finish(choice)

    def done(self) -> None:
        """End the reply, since not every host sends a finish reason. A stream with no choices is another wire's."""
        self.reply.ended = self._saw_choices
        self._calls_before_end = len(self.reply.calls)

    def close(self) -> None:
        """Add what only a restated message has, and refuse an empty call that no end marker followed."""
        late_calls = self.reply.calls[self._calls_before_end :]
        self._end_free_text()
        if self._restated:
            self._add_restated_calls()
        for call in late_calls:
            call.cut_off = call.cut_off or (not call.pieces and not call.closed)
        super().close()

    def _end_free_text(self) -> None:
        """End the custom calls. Free text has no closing brace, so only a finish reason shows that it is whole."""
        if self.reply.finish in (None, "other"):
            return
        for call in self.reply.calls[: self._calls_before_end]:
            if call.native == CUSTOM_CALL and call.cut_off:
                self.reply.end_free_text(call)

    def _keep_restated(self, choice: JSON) -> None:
        if choice.get("message"):
            self._restated = choice["message"]

    def _add_restated_calls(self) -> None:
        """Add the calls that were never streamed, and the arguments of those that were streamed without any."""
        restated_calls = [whole_call(call) for call in calls_in(self._restated)]
        restated_ids = {call.id for call in restated_calls} - {""}
        unmatched = self.reply.calls.copy()
        for restated in restated_calls:
            call = _streamed_form(restated, unmatched, restated_ids)
            if call is None:
                self._add_whole_call(restated)
                continue
            unmatched.remove(call)
            if call.name != restated.name or restated.arguments in NO_ARGUMENTS:
                continue
            if call.native == CUSTOM_CALL:
                self.reply.rewrite(call, {self.reply.toolset.free_text_parameter(call.name): restated.arguments})
            elif call.bare:
                self.reply.rewrite(call, restated.arguments)


def _streamed_form(restated: WholeCall, streamed: list[Part], restated_ids: set[object]) -> Part | None:
    """Find a restated call by its id, or else by name and order, since the ids may be missing or made anew."""
    for call in streamed:
        if restated.id and call.given_id == restated.id:
            return call
    for call in streamed:
        if call.name == restated.name and call.given_id not in restated_ids:
            return call
    return None
