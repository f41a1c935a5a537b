"""Reads a whole response of OpenAI Responses. A stream ends with one too, so `stream.py` builds on this."""

from itertools import pairwise
from typing import Any

from toolcall._internal.json import JSON, omit, without_none
from toolcall.wire import Decoder, Part, Reply, failure
from toolcall.wire.part import NO_ARGUMENTS

from ..citations.openai import responses_citations
from ..finish_reasons import FINISH_REASONS
from ..reported_cost import keep_reported_cost
from .kind_reader import KindReader, call_id_of
from .kinds import KINDS_WITH_ID

# Our own key in a stored reasoning item: the id of the item after it. It is never sent.
FOLLOWED_BY = "toolcall_followed_by"
_PART_KINDS: dict[str | None, str] = {"message": "text", "reasoning": "reasoning", "function_call": "tool_call"}


class ResponsesParser(Decoder):
    """Reads finished output items."""

    def __init__(self, reply: Reply) -> None:
        super().__init__(reply)
        self._refused = False
        self._kinds = KindReader(reply)
        # Arguments from a call's announcement or from the closing response, used if the call gets no others.
        self._fallback_arguments: dict[Part, Any] = {}

    def whole(self, body: JSON) -> None:
        """Read a response, or add to a stream whatever only its closing response has."""
        if body.get("error") or "output" not in body:
            raise failure(body)
        self._read_header(body)
        self._read_output(body["output"] or [])
        self._read_status(body)
        self._read_usage(body.get("usage") or {})

    def close(self) -> None:
        """Fill in missing arguments, report a refusal, and keep item ids only where reasoning needs them."""
        for call, arguments in self._fallback_arguments.items():
            if call.bare:
                self.reply.rewrite(call, arguments)
        if self._refused:
            self.reply.finish = "content_filter"
        self._kinds.close()
        if self.reply.finish in ("stop", None) and not self.reply.calls and _ends_in_a_program(self.reply.parts):
            self.reply.finish = "other"
            self.reply.metadata["paused"] = True
        if any(part.kind == "reasoning" for part in self.reply.parts):
            self._link_reasoning()
        else:
            self._move_phase_to_metadata()
            self._drop_item_ids()

    def _read_header(self, response: JSON) -> None:
        if not self.reply.id:
            self.reply.id = response.get("id")
        self.reply.metadata |= without_none(model_name=response.get("model"))

    def _read_status(self, response: JSON) -> None:
        self.reply.stop(response.get("status"), FINISH_REASONS)
        incomplete = response.get("incomplete_details") or {}
        reason = incomplete.get("reason")
        if not reason:
            return
        # Whatever else an unknown reason means, the response is incomplete.
        meaning = FINISH_REASONS.get(reason.lower(), FINISH_REASONS["incomplete"])
        self.reply.stop(reason, {reason: meaning})

    def _read_usage(self, usage: JSON) -> None:
        input_details = usage.get("input_tokens_details") or {}
        output_details = usage.get("output_tokens_details") or {}
        self.reply.count(
            usage.get("input_tokens"),
            usage.get("output_tokens"),
            read=input_details.get("cached_tokens"),
            written=input_details.get("cache_write_tokens"),
            reasoning=output_details.get("reasoning_tokens"),
            total=usage.get("total_tokens"),
        )
        keep_reported_cost(self.reply, usage)

    def _read_output(self, items: list[JSON]) -> None:
        unmatched = self.reply.parts.copy()
        listed_ids = {call_id_of(item) for item in items} - {""}
        for item in items:
            part = _streamed_form(item, self._part_kind(item), unmatched, listed_ids)
            if part is None:
                part = self._start_item(item)
            else:
                unmatched.remove(part)

            status = item.get("status")
            if not part.closed:
                self._finish_item(part, item)
                if status == "in_progress" and not part.pieces:
                    part.cut_off = True
            elif part.name == item.get("name") and status != "incomplete":
                self._keep_fallback_arguments(part, item)

    def _keep_fallback_arguments(self, call: Part, item: JSON) -> None:
        if item.get("arguments") not in NO_ARGUMENTS:
            self._fallback_arguments[call] = item["arguments"]

    def _part_kind(self, item: JSON) -> str:
        """Return the kind of `Part` that an output item becomes."""
        if self._kinds.reads(item):
            return "tool_call"
        return _PART_KINDS.get(item.get("type"), "native")

    def _start_item(self, item: JSON) -> Part:
        if self._kinds.reads(item):
            return self._kinds.start(item)
        kind = self._part_kind(item)
        if kind == "tool_call":
            return self.reply.add_call(item.get("call_id"), item.get("name"))
        return self.reply.add(kind)

    def _finish_item(self, part: Part, item: JSON) -> None:
        part.closed = True
        match part.kind:
            case "tool_call" if self._kinds.reads(item):
                self._kinds.finish(part, item)
            case "tool_call":
                self._finish_call(part, item)
            case "text":
                self._finish_message(part, item)
            case "reasoning":
                self._finish_reasoning(part, item)
            case _:
                part.native = dict(item)

    def _finish_call(self, call: Part, item: JSON) -> None:
        if not call.name or not call.given_id:
            self.reply.identify(call, item.get("call_id"), item.get("name"))
        self._complete(call, item.get("arguments"))
        call.cut_off = item.get("status") == "incomplete"
        call.native = without_none(id=item.get("id"), namespace=item.get("namespace"), caller=item.get("caller"))

    def _finish_message(self, part: Part, item: JSON) -> None:
        texts = []
        annotations: list[JSON] = []
        offset = 0
        for piece in item.get("content") or ():
            if piece.get("refusal"):
                self._refused = True
            texts.append(piece.get("text") or piece.get("refusal") or "")
            annotations += piece.get("annotations") or ()
            self.reply.cited += responses_citations(piece.get("annotations"), part, offset)
            offset += len(texts[-1])
        self._complete(part, "".join(texts))
        part.native = without_none(id=item.get("id"), phase=item.get("phase"), annotations=annotations or None)

    def _finish_reasoning(self, part: Part, item: JSON) -> None:
        content = item.get("content") or ()
        summary = item.get("summary") or ()
        text = "".join(piece.get("text", "") for piece in (*content, *summary))
        self._complete(part, text)
        part.native = dict(item)

    def _complete(self, part: Part, finished: Any) -> None:
        """Bring a part's text or arguments to their finished form, which outranks the deltas."""
        if not finished:
            return
        so_far = part.text
        if isinstance(finished, str) and finished.startswith(so_far):
            self.reply.write(part, finished.removeprefix(so_far))
            return
        would_lose_arguments = part.kind == "tool_call" and not part.bare and finished in NO_ARGUMENTS
        if not would_lose_arguments:
            self.reply.rewrite(part, finished)

    def _link_reasoning(self) -> None:
        """Note which item each reasoning item led to, since it is refused before any other."""
        for part, follower in pairwise(self.reply.parts):
            if part.kind == "reasoning" and part.native and follower.native:
                part.native[FOLLOWED_BY] = follower.native.get("id")

    def _move_phase_to_metadata(self) -> None:
        """Take the phase off a reply's only message, so that its content can be a plain string."""
        texts = [part for part in self.reply.parts if part.kind == "text"]
        if len(texts) != 1:
            return
        native = texts[0].native
        if native and "phase" in native:
            self.reply.metadata["phase"] = native.pop("phase")

    def _drop_item_ids(self) -> None:
        for part in self.reply.parts:
            native = part.native or {}
            if part.kind != "native" and native.get("type") not in KINDS_WITH_ID:
                part.native = omit(native, "id") or None


def _ends_in_a_program(parts: list[Part]) -> bool:
    """Return whether the model has yet to say anything about a program that it began."""
    for part in reversed(parts):
        if part.kind == "text" and part.text.strip():
            return False
        if part.native and part.native.get("type") in ("program", "program_output"):
            return True
    return False


def _streamed_form(item: JSON, kind: str, streamed: list[Part], listed_ids: set[str | None]) -> Part | None:
    """Find an item of the closing response by its id, or else by position, since some hosts make up new ids there."""
    same_kind = [part for part in streamed if part.kind == kind]
    for part in same_kind:
        if part.given_id == call_id_of(item):
            return part
    for part in same_kind:
        if part.given_id not in listed_ids:
            return part
    return None
