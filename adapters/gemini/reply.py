"""Reads a Gemini response. Each event of a stream is a small response, so one decoder serves both."""

from typing import NamedTuple

from toolcall._internal.json import JSON, omit, without_none
from toolcall.wire import Decoder, Part, Reply, failure
from toolcall.wire.counts import sum_of_counts

from ..citations.gemini import Grounding
from ..finish_reasons import FINISH_REASONS
from .computer import heed_safety_decisions
from .partial_args import PartialArguments

_RESPONSE_FIELDS = frozenset({"candidates", "promptFeedback", "usageMetadata"})


class _OpenCall(NamedTuple):
    """A call whose last piece has not arrived."""

    call: Part
    arguments: PartialArguments


class GeminiDecoder(Decoder):
    """Reads `candidates[0]`. The finish reason is the only end marker."""

    def __init__(self, reply: Reply) -> None:
        super().__init__(reply)
        self._open: _OpenCall | None = None
        self._grounding = Grounding()
        self._last_event: JSON | None = None
        self._token: str | None = None  # The latest continuation token of this response.

    def whole(self, body: JSON) -> None:
        """Read a response."""
        if _RESPONSE_FIELDS.isdisjoint(body):
            raise failure(body)
        self.event(body)
        if self._token and not self.reply.ended:  # The SDK continues such a response too.
            self._read_finish({"finishReason": "CONTINUATION"})

    def event(self, event: JSON) -> None:
        """Read a partial response."""
        reply = self.reply
        if reply.ended and reply.calls and event == self._last_event:
            return  # The closing event came twice. Its calls may have no ids, and would pass for new ones.
        self._last_event = event
        reply.id = reply.id or event.get("responseId")
        reply.metadata["model_name"] = event.get("modelVersion") or reply.metadata.get("model_name")

        for candidate in event.get("candidates") or ():
            if candidate.get("index"):
                continue
            content = candidate.get("content") or {}
            for part in content.get("parts") or ():
                self._read_part(part)
            self._grounding.read(candidate)
            self._read_finish(candidate)

        feedback = event.get("promptFeedback")
        if feedback:
            self._read_feedback(feedback)
        usage = event.get("usageMetadata")
        if usage and (usage.get("promptTokenCount") is not None or not reply.usage):
            self._read_usage(usage)

    def close(self) -> None:
        """Read the citations and the safety decisions, whose parts may have come in different events."""
        self.reply.cited += self._grounding.citations()
        heed_safety_decisions(self.reply)

    def _read_feedback(self, feedback: JSON) -> None:
        reason = feedback.get("blockReason")
        if reason:
            self.reply.stop(reason, {reason: "content_filter"})
            self.reply.ended = True

    def _read_usage(self, usage: JSON) -> None:
        prompt_tokens = usage.get("promptTokenCount")
        total = usage.get("totalTokenCount")
        if prompt_tokens is None and total is None:
            return
        input_tokens = sum_of_counts(prompt_tokens, usage.get("toolUsePromptTokenCount"))
        thought_tokens = usage.get("thoughtsTokenCount")
        output_tokens = sum_of_counts(usage.get("candidatesTokenCount"), thought_tokens)
        cached_tokens = usage.get("cachedContentTokenCount")
        self.reply.count(input_tokens, output_tokens, read=cached_tokens, reasoning=thought_tokens, total=total)

    def _read_finish(self, candidate: JSON) -> None:
        if "finish_reason" in candidate:
            raise ValueError("the fields are in snake_case: pass the SDK's object, or dump it with by_alias=True")
        self._token = candidate.get("continuationToken") or self._token
        reason = candidate.get("finishReason")
        if reason in (None, "", "FINISH_REASON_UNSPECIFIED"):
            return
        self.reply.stop(reason, FINISH_REASONS, candidate.get("finishMessage"))
        self.reply.ended = True
        if reason == "CONTINUATION" and self._token:
            self.reply.continuation = {"continuationToken": self._token}
            self.reply.metadata["continuation_token"] = self._token
            self._start_next_grounding()
        self._token = None

    def _start_next_grounding(self) -> None:
        """A response that continues this one has its own sources, and counts from the start of its own text."""
        self.reply.cited += self._grounding.citations()
        text = "".join(part.text for part in self.reply.parts if part.kind == "text")
        self._grounding = Grounding(len(text.encode()))

    def _read_part(self, part: JSON) -> None:
        if None in part.values():
            part = without_none(**part)
        signature = None
        if part.get("thoughtSignature"):
            signature = {"thoughtSignature": part["thoughtSignature"]}

        if "functionCall" in part:
            self._read_call(part["functionCall"] or {}, signature)
        elif "text" in part:
            self._read_text(part, signature)
        elif kind := _unknown_call_in(part):
            fields = part[kind]
            self.reply.refuse_unknown(fields.get("id"), kind, omit(fields, "id"))
        elif part:
            block = self.reply.add("native", native=part)
            # A signature alone is not a block that the model wrote, so it does not show that the model went on.
            block.closed = bool(omit(part, "thought", "thoughtSignature"))

    def _read_text(self, part: JSON, signature: JSON | None) -> None:
        text = part["text"]
        if not text and not signature:
            return
        kind = "reasoning" if part.get("thought") else "text"
        block = self._block_to_continue(kind, signature)
        if block is None:
            if not text:
                self.reply.add("native", native=part)
                return
            block = self.reply.add(kind)
            if kind == "reasoning":
                block.native = {}
        self.reply.write(block, text)
        if signature:
            block.native = signature

    def _block_to_continue(self, kind: str, signature: JSON | None) -> Part | None:
        """Return the last block, unless it is of another kind or would get a second signature."""
        if not self.reply.parts:
            return None
        last = self.reply.parts[-1]
        if last.kind != kind or (signature and last.native):
            return None
        return last

    def _read_call(self, piece: JSON, signature: JSON | None) -> None:
        """Read a `functionCall`: a whole call, or on Vertex AI one piece of a call."""
        if self._starts_a_call(piece):
            call = self.reply.add_call(piece.get("id"), piece.get("name"), piece.get("args"), signature)
            self._open = _OpenCall(call, PartialArguments(piece.get("args")))
        if self._open is None:
            return

        call, arguments = self._open
        call.cut_off = True  # Until its last piece has come.
        if signature:
            call.native = signature
        for entry in piece.get("partialArgs") or ():
            self.reply.write(call, arguments.add(entry))
        if not piece.get("willContinue"):
            self._close_call(call, arguments, piece)

    def _close_call(self, call: Part, arguments: PartialArguments, last_piece: JSON) -> None:
        closing_text = arguments.closing_text()
        if closing_text:
            self.reply.write(call, closing_text)
            self.reply.rewrite(call, arguments.whole())
        elif last_piece.get("args") and not call.pieces:
            self.reply.write_arguments(call, last_piece["args"])
        call.cut_off = not arguments.complete
        call.closed = True
        self._open = None

    def _starts_a_call(self, piece: JSON) -> bool:
        if self._open is None:
            return bool(piece.get("name")) or "args" in piece
        if not piece.get("name"):
            return False
        return not _only_restates(piece, self._open.call)


def _unknown_call_in(part: JSON) -> str | None:
    """Return the field that holds a new kind of call, if there is one. A `toolCall` is the server's to run."""
    for key, value in part.items():
        if key.endswith("Call") and key != "toolCall" and isinstance(value, dict):
            return key
    return None


def _only_restates(piece: JSON, call: Part) -> bool:
    """Return whether a named piece goes on with the open call. As a call of its own, it would lack arguments."""
    is_an_opening = piece.get("willContinue") and not piece.get("partialArgs")
    if piece.get("args") or is_an_opening:
        return False
    return piece["name"] == call.name and piece.get("id") in (None, "", call.given_id)
