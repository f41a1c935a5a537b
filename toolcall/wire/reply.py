"""Collects a reply, whole or streamed, and settles it into an `AIMessage`. Every wire goes through this."""

import json
from collections.abc import Container
from typing import Any

from .._internal.json import JSON, MAX_ARGUMENT_BYTES, MAX_CALLS, well_formed, without_none
from ..errors import ProviderError
from ..messages import AIMessage, AIMessageChunk, UsageMetadata
from ..messages.arguments import TOO_LARGE, parse_arguments
from ..messages.chunks import make_chunk
from ..messages.content import Block
from ..messages.types import Fault, FinishReason
from .names import digest, fresh_id
from .toolset import Toolset

CUT_OFF = "The arguments were cut off before their end. Make the call again, shorter if it hit the token limit."

REPEATED = "This repeats an earlier call in the same reply, id included, so only that one counts."
ASTRAY = "This call has no arguments, as they came in another call of the same reply. Only that one counts."
# Hosts also send these in place of arguments that come elsewhere.
NO_ARGUMENTS: tuple[Any, ...] = (None, {}, "", "{}", "null")


class Part:
    """One block of a reply: `text`, `reasoning`, `tool_call`, or `native` for what only its provider understands.

    Attributes:
        native: Data that must go back to the provider with this block.
        closed: The wire has marked its end.
        cut_off: For a call, the wire has said that it is unfinished.
    """

    __slots__ = ("closed", "cut_off", "given_id", "held", "id", "index", "kind", "name", "native", "pieces", "size")

    def __init__(self, kind: str, native: JSON | None) -> None:
        self.kind, self.native = kind, native
        self.pieces: list[str] = []
        self.held = self.id = self.given_id = self.name = ""
        self.index = self.size = 0
        self.closed = self.cut_off = False

    @property
    def text(self) -> str:
        """Its text, or a call's arguments, so far."""
        return "".join(self.pieces) + ("\ufffd" if self.held else "")

    @property
    def bare(self) -> bool:
        """Whether this call has no arguments so far."""
        return self.size < 16 and self.text.strip() in NO_ARGUMENTS

    def just_began(self, call_id: Any) -> bool:
        """Whether this is the call `call_id` with nothing in it yet, so that a second start is the same event again."""
        return bool(call_id) and call_id == self.given_id and not self.pieces and not self.closed


class Reply:
    """What a decoder writes to. It turns each piece into a chunk, and the whole into a message.

    Attributes:
        id: The provider's id for the reply.
        metadata: Becomes `response_metadata`.
        finish: The finish reason, in our words.
        ended: The wire's end marker has arrived.
        chunks: The chunks that have not been handed on yet.
        source: The raw reply, if the request is unknown. It tells apart the ids made for replies that have none.
    """

    def __init__(self, toolset: Toolset, origin: str, taken: Container[str] = (), seed: str = "") -> None:
        self.id: str | None = None
        self.metadata: JSON = {}
        self.finish: FinishReason | None = None
        self.ended = False
        self.usage: UsageMetadata | None = None
        self.parts: list[Part] = []
        self.calls: list[Part] = []
        self.chunks: list[AIMessageChunk] = []
        self.source: Any = None
        self._toolset, self._origin, self._taken, self._seed = toolset, origin, taken, seed
        self._ids: set[str] = set()
        self._from_objects: set[Part] = set()

    def add(self, kind: str, text: str | None = None, native: JSON | None = None) -> Part:
        """Start a `text`, `reasoning` or `native` block."""
        self.parts.append(part := Part(kind, native))
        self.write(part, text)
        return part

    def extend(self, kind: str, text: str | None) -> Part:
        """Add to the last block if it is of this kind, or else start one."""
        part = self.parts[-1] if self.parts and self.parts[-1].kind == kind else self.add(kind)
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
        """Give a call its id and name, which some hosts send after its first piece."""
        given = "" if call_id in (None, "null") else well_formed(str(call_id))
        if given and not call.given_id:
            call.given_id = given
            call.id = call.id if given in self._ids or given in self._taken else given
        if self.source and not (call.id or self.id):
            self._seed, self.source = digest(repr(self.source), 16), None
        call.id = call.id or fresh_id(f"{self._seed}/{self.id}/{call.index}", self._ids, self._taken)
        self._ids.add(call.id)
        call.name = well_formed(str(name)) if name else call.name
        self._emit("", "", call.index, call.id, self._own_name(call), "")

    def write_arguments(self, call: Part, arguments: Any) -> None:
        """Add argument text to a call, or give it arguments that the wire has already parsed."""
        if arguments is not None and not isinstance(arguments, str):
            self._from_objects.add(call)
            arguments = json.dumps(arguments, ensure_ascii=False, separators=(",", ":"))
        self.write(call, arguments)

    def write(self, part: Part, text: str | None) -> None:
        """Add text to a block."""
        if not text:
            return
        if part.held or not text.isascii():
            # The halves of a surrogate pair can arrive in different events.
            text, part.held = part.held + text, ""
            if "\ud800" <= text[-1] <= "\udbff":
                text, part.held = text[:-1], text[-1]
            text = _paired(text) if part.kind == "tool_call" else well_formed(text)
        if part.kind == "tool_call":
            part.size += len(text)
            if part.size > MAX_ARGUMENT_BYTES:
                return
            self.chunks.append(make_chunk(("", "", None, False, part.index, None, None, text), self.id))
        elif part.kind != "native":
            self._emit(*((text, "") if part.kind == "text" else ("", text)))
        part.pieces.append(text)

    def rewrite(self, part: Part, whole: Any) -> None:
        """Replace a block's text or arguments in the message. Chunks that have shown the old ones stand."""
        shown, made = bool(part.pieces), len(self.chunks)
        part.pieces, part.held, part.size = [], "", 0
        self.write_arguments(part, whole)
        if shown:
            del self.chunks[made:]

    def count(self, input: Any, output: Any, *, read: Any = None, written: Any = None, reasoning: Any = None) -> None:
        """Set the usage. `input` includes the tokens `read` from and `written` to a cache; `output` the reasoning."""
        if input is None and output is None:
            return
        input, output = int(input or 0), int(output or 0)
        self.usage = {"input_tokens": input, "output_tokens": output, "total_tokens": input + output}
        if cached := without_none(cache_read=read, cache_creation=written):
            self.usage["input_token_details"] = {key: int(tokens) for key, tokens in cached.items()}
        if reasoning is not None:
            self.usage["output_token_details"] = {"reasoning": int(reasoning)}

    def stop(self, reason: Any, meanings: dict[str, FinishReason]) -> None:
        """Set the finish reason from the provider's word for it."""
        if reason:
            self.metadata["stop_reason"] = reason
            self.finish = meanings.get(reason, "other")

    def require_ends(self) -> None:
        """On a wire that marks the end of each call, one with neither arguments nor that mark was cut off."""
        for call in self.calls:
            call.cut_off |= not call.closed and not call.pieces

    def take(self) -> list[AIMessageChunk]:
        """The chunks made since the last time."""
        chunks, self.chunks = self.chunks, []
        return chunks

    def settle(self) -> AIMessage:
        """The finished message, with every call parsed strictly and checked."""
        message = AIMessage(self._content(), id=self.id, usage_metadata=self.usage, response_metadata=self.metadata)
        accepted: dict[tuple[str, str], list[JSON]] = {}
        for call in self.calls:
            name, raw = self._own_name(call), call.text
            args, fault, why = self._read(call, name, raw)
            if fault is None and call.given_id:  # A host that sends one call twice must not make it run twice.
                twins = accepted.setdefault((call.given_id, name), [])
                fault, why = ("not_allowed", REPEATED) if args in twins else (None, "")
                twins.append(args)
            if fault is None:
                message.tool_calls.append({"name": name, "args": args, "id": call.id, "type": "tool_call"})
                continue
            if fault == "schema" and name in self._toolset.parameter_aliases:
                raw = json.dumps(args, ensure_ascii=False)
            message.invalid_tool_calls.append(
                {"name": name, "args": raw, "id": call.id, "error": why, "kind": fault, "type": "invalid_tool_call"}
            )
        if self.finish in ("length", "content_filter"):
            message.finish_reason = self.finish
        else:
            message.finish_reason = "tool_calls" if self.calls else "other" if self.finish == "other" else "stop"
        return message

    def _read(self, call: Part, name: str, raw: str) -> tuple[JSON, Fault | None, str]:
        # An unknown finish reason may be a host's word for an ordinary end, so it casts doubt only on an empty call.
        unknown = self.finish == "other" and not self.metadata.get("paused")
        stopped = self.finish in ("length", "content_filter") or (unknown and call.bare)
        last = stopped and not any(map(_shows_progress, self.parts[self.parts.index(call) + 1 :]))
        # Only a closing brace that the model itself wrote, or a later block, proves that it finished a call.
        unproven = last if call in self._from_objects else not raw.strip() and (last or not call.closed)
        if call.cut_off or (stopped and unproven):
            return {}, "cut_off", CUT_OFF
        try:
            if call.size > MAX_ARGUMENT_BYTES:
                raise ValueError(TOO_LARGE)
            args = parse_arguments(raw)
        except ValueError as error:
            if last:
                return {}, "cut_off", CUT_OFF
            return {}, "malformed", f"The arguments must be one JSON object, but they cannot be read: {error}."
        if not name:
            return {}, "malformed", "The call names no tool."
        if not args and any(_has_arguments_of(call, other) for other in self.calls):
            return {}, "malformed", ASTRAY
        return self._toolset.check(name, args, call.index)

    def _content(self) -> str | list[Block]:
        if all(part.native is None and part.kind != "reasoning" for part in self.parts):
            return "".join(part.text for part in self.parts if part.kind == "text")
        blocks = []
        for part in self.parts:
            block: Block = {"type": part.kind}
            if part.kind == "tool_call":
                block["id"] = part.id
            elif part.kind != "native":
                block[part.kind] = part.text
            if part.native is not None:
                block |= {"origin": self._origin, "native": part.native}
            if part.native is not None or part.kind == "tool_call" or block.get(part.kind):
                blocks.append(block)
        if all(block["type"] in ("text", "tool_call") and "native" not in block for block in blocks):
            return "".join(block.get("text", "") for block in blocks)
        return blocks

    def _own_name(self, call: Part) -> str:
        return self._toolset.own_names.get(call.name, call.name)

    def _emit(self, text: str, reasoning: str, *fragment: Any) -> None:
        self.chunks.append(make_chunk((text, reasoning, None, False, *fragment), self.id))


def _shows_progress(part: Part) -> bool:
    """Whether the model itself began this block. Servers add empty ones after a cut."""
    return part.kind == "tool_call" or (part.kind == "native" and part.closed) or bool(part.text.strip())


def _has_arguments_of(call: Part, other: Part) -> bool:
    """Whether `other` is `call` again, or a later piece that belongs to no call, and has arguments."""
    if other.given_id:
        same = other.given_id == call.given_id and other.name in (call.name, "")
    else:
        same = not other.name and other.index > call.index
    return same and other is not call and not other.bare


def _paired(text: str) -> str:
    """Join surrogate pairs. A lone half becomes an escape, so that the strict parse sees it and refuses the call."""
    joined = text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    return joined.encode(errors="backslashreplace").decode()
