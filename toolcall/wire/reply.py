"""Collects a reply, whole or streamed, and validates it into an `AIMessage`. Every wire goes through this."""

import json
from collections.abc import Container, Mapping
from itertools import pairwise
from typing import Any

from .._internal.json import JSON, MAX_ARGUMENT_BYTES, MAX_CALLS, well_formed, without_none
from ..errors import ProviderError
from ..messages import AIMessage, AIMessageChunk, UsageMetadata
from ..messages.arguments import TOO_LARGE, parse_arguments
from ..messages.chunks import make_chunk
from ..messages.citations import CITATIONS
from ..messages.content import Block
from ..messages.deltas import add_counts
from ..messages.types import Fault, FinishReason
from ..tools.schema.budget import REPLY_BUDGET_SECONDS, Budget
from .citations import Cited, place_citations
from .client_tools import EARLIER_ACTION_FAILED, ORDERED_TOOLS
from .endings import BAD_CALL, Ending, Failure, Meaning, ending_for, meaning_of, severity
from .names import digest, id_in_place_of
from .part import Part
from .toolset import Toolset, Verdict, unknown_tool

CUT_OFF = "The arguments were cut off before their end. Make the call again, shorter if it hit the token limit."
REPEATED = "This repeats an earlier call in the same reply, id included, so only that one counts."
ASTRAY = "This call has no arguments, as they came in another call of the same reply. Only that one counts."
DISCARDED = "The provider rejected the output that this call was part of, so it did not run."
UNEXPECTED = "The provider did not allow a call of this reply, so this one did not run."


class Reply:
    """What a decoder writes to. It turns each piece into a chunk, and the whole into a message.

    Attributes:
        toolset: The tools that were bound.
        id: The provider's id for the reply.
        metadata: Becomes `response_metadata`.
        finish: The finish reason, in our words.
        ended: The wire's end marker has arrived.
        continuation: The fields to add to the request to get the rest of the reply, if the provider offers it.
        cited: The sources that the provider gave for the text.
        chunks: The chunks that have not been taken yet.
        source: The raw reply, if the request is unknown. It tells apart the ids made for replies that have none.
    """

    def __init__(self, toolset: Toolset, origin: str, taken: Container[str] = (), seed: str = "") -> None:
        self.id: str | None = None
        self.metadata: JSON = {}
        self.finish: FinishReason | None = None
        self.ended = False
        self.continuation: JSON | None = None
        self.usage: UsageMetadata | None = None
        self.parts: list[Part] = []
        self.calls: list[Part] = []
        self.cited: list[Cited] = []
        self.chunks: list[AIMessageChunk] = []
        self.source: Any = None
        self.toolset = toolset
        self._origin = origin
        self._taken = taken
        self._seed = seed
        self._ids: set[str] = set()
        self._parsed_by_provider: set[Part] = set()  # Calls whose arguments came as an object, not as text.
        self._stated_ending = ending_for("stop")
        self._discarded: set[Part] = set()
        self._refusals: dict[Part, Verdict] = {}
        self._earlier_usage: UsageMetadata | None = None  # Of the responses that this one continues.

    def add(self, kind: str, text: str | None = None, native: JSON | None = None) -> Part:
        """Start a `text`, `reasoning` or `native` block."""
        part = Part(kind, native)
        self.parts.append(part)
        self.write(part, text)
        return part

    def extend(self, kind: str, text: str | None) -> Part:
        """Add to the last block if it is of this kind, or else start one."""
        continues = self.parts and self.parts[-1].kind == kind
        part = self.parts[-1] if continues else self.add(kind)
        self.write(part, text)
        return part

    def add_call(self, call_id: Any, name: Any, arguments: Any = None, native: JSON | None = None) -> Part:
        """Start a call. A missing or reused id is replaced."""
        if len(self.calls) >= MAX_CALLS:
            raise ProviderError(f"The reply has more than {MAX_CALLS:,} tool calls.", "server", retryable=False)
        call = Part("tool_call", native)
        call.index = len(self.calls)
        self.calls.append(call)
        self.parts.append(call)
        self.identify(call, call_id, name)
        self.write_arguments(call, arguments)
        return call

    def identify(self, call: Part, call_id: Any, name: Any) -> None:
        """Set a call's id and name, which some hosts send after its first piece."""
        given_id = "" if call_id in (None, "null") else well_formed(str(call_id))
        if given_id and not call.given_id:
            call.given_id = given_id
            if given_id not in self._ids and given_id not in self._taken:
                call.id = given_id
        if not call.id:
            call.id = self._make_id(call)
        self._ids.add(call.id)
        if name:
            call.name = well_formed(str(name))
        piece = ("", "", None, False, call.index, call.id, self._own_name(call), "")
        self.chunks.append(make_chunk(piece, self.id))

    def write_arguments(self, call: Part, arguments: Any) -> None:
        """Add argument text to a call, or set arguments that the wire has already parsed."""
        if arguments is not None and not isinstance(arguments, str):
            self._parsed_by_provider.add(call)
            arguments = json.dumps(arguments, ensure_ascii=False, separators=(",", ":"))
        self.write(call, arguments)

    def write_free_text(self, call: Part, text: str) -> None:
        """Add to a call whose input is free text. It becomes one argument, and is cut off until `end_free_text`."""
        if not call.pieces:
            parameter = self.toolset.free_text_parameter(self._own_name(call))
            self.write(call, f'{{{json.dumps(parameter)}:"')
            call.cut_off = True
        quoted = json.dumps(text, ensure_ascii=False)
        self.write(call, quoted[1:-1])

    def end_free_text(self, call: Part, whole: str | None = None) -> None:
        """End a call whose input is free text. `whole` is all of that text, which outranks the pieces."""
        self.write_free_text(call, "" if call.pieces else whole or "")
        self.write(call, '"}')
        if whole is not None:
            self.rewrite(call, {self.toolset.free_text_parameter(self._own_name(call)): whole})
        # The closing brace is ours, so it does not prove that the model finished.
        self._parsed_by_provider.add(call)
        call.cut_off = False

    def refuse(self, call: Part, fault: Fault, error: str) -> None:
        """Make a call invalid, whatever its arguments are."""
        self._refusals[call] = Verdict({}, fault, error)

    def refuse_unknown(self, call_id: Any, kind: str, fields: JSON) -> None:
        """Add an invalid call for an item that the client has to run, but whose `kind` the wire does not know."""
        call = self.add_call(call_id, kind, fields)
        self.refuse(call, "not_allowed", f"This client cannot run a {kind}, so it did not. Use another tool.")

    def write(self, part: Part, text: str | None) -> None:
        """Add text to a block."""
        # This runs for every piece of a stream, so it builds each chunk's tuple in place.
        if not text:
            return
        if part.held or not text.isascii():
            text = _whole_characters(part, text)
        if part.kind == "tool_call":
            part.size += len(text)
            if part.size > MAX_ARGUMENT_BYTES:
                return
            self.chunks.append(make_chunk(("", "", None, False, part.index, None, None, text), self.id))
        elif part.kind == "text":
            self.chunks.append(make_chunk((text, "", None, False), self.id))
        elif part.kind != "native":
            self.chunks.append(make_chunk(("", text, None, False), self.id))
        part.pieces.append(text)

    def rewrite(self, part: Part, whole: Any) -> None:
        """Replace a block's text or arguments in the message. Chunks that have shown the old ones stand."""
        already_shown = bool(part.pieces)
        chunk_count = len(self.chunks)
        part.pieces = []
        part.held = ""
        part.size = 0
        self.write_arguments(part, whole)
        if already_shown:
            del self.chunks[chunk_count:]

    def count(
        self,
        input: Any,
        output: Any,
        *,
        read: Any = None,
        written: Any = None,
        reasoning: Any = None,
        total: Any = None,
    ) -> None:
        """Set the usage. `input` includes the tokens `read` from and `written` to a cache; `output` the reasoning.

        A stated `total` is kept if it is more than their sum, as some hosts count thinking nowhere else.
        """
        if input is None and output is None and not total:
            return
        input_tokens = int(input or 0)
        output_tokens = int(output or 0)
        self.usage = {
            "input_tokens": input_tokens,
            "output_tokens": output_tokens,
            "total_tokens": max(input_tokens + output_tokens, int(total or 0)),
        }
        cached = without_none(cache_read=read, cache_creation=written)
        if cached:
            self.usage["input_token_details"] = {key: int(tokens) for key, tokens in cached.items()}
        if reasoning is not None:
            self.usage["output_token_details"] = {"reasoning": int(reasoning)}

    def stop(self, reason: Any, meanings: Mapping[str, Meaning], detail: str | None = None) -> None:
        """Set the finish reason from the provider's word for it. Raises an error, with `detail`, if it is a failure."""
        if not reason:
            return
        ending = meaning_of(str(reason), meanings)
        if isinstance(ending, Failure):
            raise ending.error(reason, detail)
        if ending.rejects_a_call and not self.calls:
            raise BAD_CALL.error(reason, detail)
        if severity(ending) < severity(self._ending):
            return  # A later "stop" must not hide what went wrong.
        self.metadata["stop_reason"] = reason
        self.finish = ending.finish
        self._stated_ending = ending

    def discard_calls(self) -> None:
        """Keep every call so far from running."""
        self._discarded.update(self.calls)

    def reopen(self) -> None:
        """Forget the ending, so that the response which continues this reply can be added to it."""
        self._earlier_usage = add_counts(self._earlier_usage, self.usage)
        self.usage = None
        self.finish = None
        self.ended = False
        self.continuation = None
        self.metadata.pop("stop_reason", None)
        self.metadata.pop("continuation_token", None)

    def require_ends(self) -> None:
        """Mark as cut off each call that has neither arguments nor an end, on a wire that marks the end of each."""
        for call in self.calls:
            if not call.closed and not call.pieces:
                call.cut_off = True

    def take(self) -> list[AIMessageChunk]:
        """Return the chunks made since the last time."""
        chunks = self.chunks
        self.chunks = []
        return chunks

    def settle(self) -> AIMessage:
        """Return the finished message, with every call parsed strictly and validated."""
        usage = self.usage
        if self._earlier_usage:
            usage = add_counts(self._earlier_usage, usage)
        if self._ending.discards:
            self.metadata["discarded"] = True
        if self.cited and (citations := place_citations(self.cited, self.parts)):
            self.metadata[CITATIONS] = citations
        actions = self._ordered_calls()
        if len(actions) > 1:
            self.metadata[ORDERED_TOOLS] = sorted({action.name for action in actions})
        message = AIMessage(self._content(), id=self.id, usage_metadata=usage, response_metadata=self.metadata)
        accepted: dict[tuple[str, str], list[JSON]] = {}
        for call, (args, fault, error) in zip(self.calls, self._verdicts_of_calls(), strict=True):
            name = self._own_name(call)
            raw = call.text

            # A host that sends one call twice must not make it run twice.
            if fault is None and call.given_id:
                earlier_args = accepted.setdefault((call.given_id, name), [])
                if args in earlier_args:
                    fault = "not_allowed"
                    error = REPEATED
                earlier_args.append(args)

            if fault is None:
                message.tool_calls.append({"name": name, "args": args, "id": call.id, "type": "tool_call"})
                continue
            if fault == "schema" and name in self.toolset.parameter_aliases:
                raw = json.dumps(args, ensure_ascii=False)  # Under the parameters' own names, as the error has them.
            message.invalid_tool_calls.append(
                {"name": name, "args": raw, "id": call.id, "error": error, "kind": fault, "type": "invalid_tool_call"}
            )
        message.finish_reason = self._finish_reason()
        return message

    def _make_id(self, call: Part) -> str:
        if self.source and not self.id:
            self._seed = digest(repr(self.source), 16)
            self.source = None
        return id_in_place_of(call.given_id, f"{self._seed}/{self.id}/{call.index}", self._ids, self._taken)

    def _own_name(self, call: Part) -> str:
        return self.toolset.own_names.get(call.name, call.name)

    @property
    def _ending(self) -> Ending:
        """The ending that `stop` read, unless a decoder has since set `finish` to something else."""
        if self.finish == self._stated_ending.finish:
            return self._stated_ending
        return ending_for(self.finish or "stop")

    def _verdicts_of_calls(self) -> list[Verdict]:
        """Judge each call by itself, and then by how the reply ended."""
        with Budget(REPLY_BUDGET_SECONDS):
            verdicts = [Verdict(*self._read(call, self._own_name(call), call.text)) for call in self.calls]
        ending = self._ending
        if ending.rejects_a_call:
            verdicts = self._after_rejected_call(verdicts)
        for call in self.calls:
            if ending.discards or call in self._discarded:
                verdicts[call.index] = _forbidden(verdicts[call.index], DISCARDED)
        for earlier, call in pairwise(self._ordered_calls()):
            if verdicts[earlier.index].fault and not ending.discards:
                verdicts[call.index] = Verdict({}, "not_allowed", EARLIER_ACTION_FAILED)
        return verdicts

    def _ordered_calls(self) -> list[Part]:
        declared = self.toolset.declared
        calls = [call for call in self.calls if call.name in declared and declared[call.name].in_order]
        return [call for call in calls if call not in self._discarded]

    def _after_rejected_call(self, verdicts: list[Verdict]) -> list[Verdict]:
        """The provider does not say which call it rejects. Unless an unknown tool explains it, it may be any."""
        if not self.toolset.checked:
            return [Verdict({}, "unknown_tool", unknown_tool(self._own_name(call), ())) for call in self.calls]
        has_unknown_tool = any(verdict.fault == "unknown_tool" for verdict in verdicts)
        if has_unknown_tool and not self.toolset.restricts_choice:
            return verdicts
        return [verdict if verdict.fault == "unknown_tool" else _forbidden(verdict, UNEXPECTED) for verdict in verdicts]

    def _finish_reason(self) -> FinishReason:
        if self._ending.early:
            return self._ending.finish
        if self.calls:
            return "tool_calls"
        return "other" if self.finish == "other" else "stop"

    def _read(self, call: Part, name: str, raw: str) -> tuple[JSON, Fault | None, str]:
        """Parse and validate a call's arguments, and return the fields of a `Verdict`."""
        if call in self._refusals:
            return self._refusals[call]
        stopped = self._stopped_early(call)
        stopped_here = stopped and not self._model_went_on_after(call)
        if call.cut_off or (stopped and self._may_be_unfinished(call, stopped_here)):
            return Verdict({}, "cut_off", CUT_OFF)
        try:
            if call.size > MAX_ARGUMENT_BYTES:
                raise ValueError(TOO_LARGE)
            args = parse_arguments(raw)
        except ValueError as error:
            if stopped_here:
                return Verdict({}, "cut_off", CUT_OFF)
            return Verdict({}, "malformed", f"The arguments must be one JSON object, but they cannot be read: {error}.")
        if not name:
            return Verdict({}, "malformed", "The call names no tool.")
        if not args and any(_has_arguments_of(call, other) for other in self.calls):
            return Verdict({}, "malformed", ASTRAY)
        return self.toolset.check(name, args, call.index)

    def _stopped_early(self, call: Part) -> bool:
        """Return whether the finish reason casts doubt on this call."""
        if self._ending.early:
            return True
        # An unknown finish reason may be a host's word for an ordinary end, so it casts doubt only on an empty call.
        unknown_reason = self.finish == "other" and not self.metadata.get("paused")
        return unknown_reason and call.bare

    def _model_went_on_after(self, call: Part) -> bool:
        position = self.parts.index(call)
        later_parts = self.parts[position + 1 :]
        return any(_shows_progress(part) for part in later_parts)

    def _may_be_unfinished(self, call: Part, stopped_here: bool) -> bool:
        """Return whether a call of a reply that stopped early could parse and still be unfinished.

        Only a closing brace that the model itself wrote, or a later block, proves that it finished a call.
        """
        if call in self._parsed_by_provider:
            return stopped_here
        if call.text.strip():
            return False
        return stopped_here or not call.closed

    def _content(self) -> str | list[Block]:
        """Return the message's content: a string, unless there is reasoning or native data to keep."""
        if not any(_needs_block(part) for part in self.parts):
            return "".join(part.text for part in self.parts if part.kind == "text")
        blocks = []
        for part in self.parts:
            block = self._block(part)
            if part.native is not None or part.kind == "tool_call" or block.get(part.kind):
                blocks.append(block)
        if all(_is_plain(block) for block in blocks):
            return "".join(block.get("text", "") for block in blocks)
        return blocks

    def _block(self, part: Part) -> Block:
        block: Block = {"type": part.kind}
        if part.kind == "tool_call":
            block["id"] = part.id
        elif part.kind != "native":
            block[part.kind] = part.text
        if part.native is not None:
            block["origin"] = self._origin
            block["native"] = part.native
        return block


def _forbidden(verdict: Verdict, error: str) -> Verdict:
    """Return a verdict that no middleware can repair into a call that runs."""
    if verdict.fault == "cut_off":
        return Verdict({}, "cut_off", error)
    return Verdict({}, "not_allowed", error)


def _needs_block(part: Part) -> bool:
    return part.native is not None or part.kind == "reasoning"


def _is_plain(block: Block) -> bool:
    return block["type"] in ("text", "tool_call") and "native" not in block


def _shows_progress(part: Part) -> bool:
    """Return whether the model itself began this block. Servers add empty ones after a cut."""
    if part.kind == "tool_call":
        return True
    if part.kind == "native" and part.closed:
        return True
    return bool(part.text.strip())


def _has_arguments_of(call: Part, other: Part) -> bool:
    """Return whether `other` is `call` again, or a later piece that belongs to no call, and has arguments."""
    if other.given_id:
        same_call = other.given_id == call.given_id and other.name in (call.name, "")
    else:
        same_call = not other.name and other.index > call.index
    return same_call and other is not call and not other.bare


def _whole_characters(part: Part, text: str) -> str:
    """Join surrogate pairs, whose halves can arrive in different events. A first half at the end is held back."""
    text = part.held + text
    part.held = ""
    if "\ud800" <= text[-1] <= "\udbff":
        part.held = text[-1]
        text = text[:-1]
    if part.kind != "tool_call":
        return well_formed(text)
    # In arguments a lone half becomes an escape, so that the strict parse sees it and refuses the call.
    joined = text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    return joined.encode(errors="backslashreplace").decode()
