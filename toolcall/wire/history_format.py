"""How one wire holds a conversation. `importing.py` and `exporting.py` do the rest, which is the same for all wires."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, NamedTuple

from .._internal.json import JSON, dumps
from ..messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from ..messages.arguments import parse_arguments
from ..messages.content import MEDIA, Block, as_blocks, normalize, text_block
from .adjustments import Adjustments
from .client_tools import UNPARSED
from .names import fresh_id
from .profile import Profile, common_facts

_MEDIA_KEYS = ("type", "url", "file_id", "base64", "mime_type", "filename", "detail")


class Piece(NamedTuple):
    """The entries that make one message. With `joins`, it is a later part of the same entry as the piece before."""

    entries: list[JSON]
    joins: bool = False


class HistoryFormat(ABC):
    """Reads and writes one conversation, a message at a time. An entry is an item of the request's list of turns.

    A reader gives opaque data the form that the wire's decoder gives it, so that the request builder sends it back.
    It may ignore any field that a message has no place for: `imported.py` keeps that.

    Attributes:
        turns_field: The request's field that lists the entries.
        system_fields: The fields that may hold the system prompt.
        has_system_entries: A system message can be an entry.
        prefers_system_field: A leading system message is written to the first of `system_fields`.
        has_names: An entry can name its speaker.
        blocks_key: The key of an entry's blocks, on a wire where several messages can share an entry.
        server_fields: The fields that refer to a part of the conversation which the provider keeps.
        spelling_keys: The keys whose loss need not be reported, as they say nothing that the message does not.
        calls: The latest call with each id so far, as a block with `id`, `name`, `args` and perhaps `native`.
        made_ids: The ids of calls that have none on the wire.
    """

    turns_field: ClassVar[str] = "messages"
    system_fields: ClassVar[tuple[str, ...]] = ("system",)
    has_system_entries: ClassVar[bool] = True
    prefers_system_field: ClassVar[bool] = False
    has_names: ClassVar[bool] = False
    blocks_key: ClassVar[str] = "content"
    server_fields: ClassVar[tuple[str, ...]] = ()
    spelling_keys: ClassVar[tuple[str, ...]] = ("type", "role", "status", "index", "id", "cache_control")

    def __init__(self, origin: str, profile: Profile) -> None:
        self.origin = origin
        self.profile = profile
        self.notes = Adjustments()
        self.calls: dict[str, Block] = {}
        self.made_ids: set[str] = set()

    # What a wire overrides.

    @abstractmethod
    def read(self, entries: list[JSON]) -> BaseMessage:
        """Return the message in one piece."""

    @abstractmethod
    def write(self, message: BaseMessage, blocks: list[Block]) -> list[JSON]:
        """Return the entries for a message. `blocks` are its content and calls, without other providers' data."""

    @abstractmethod
    def read_system(self, value: Any) -> list[Block]:
        """Return the blocks in one of `system_fields`."""

    @abstractmethod
    def write_system(self, blocks: list[Block]) -> Any:
        """Return the value of one of `system_fields`."""

    @classmethod
    def recognizes(cls, entry: JSON) -> bool:
        """Return whether an entry has something that only this wire writes."""
        return False

    def request_fields(self, request: JSON) -> JSON:
        """Return a request's fields as they are on the wire, if the SDK takes them in other places."""
        return request

    def entries_in(self, turns: Any) -> Any:
        """Return the list of entries, if the wire has shorter ways to write one."""
        return turns

    def split(self, entries: list[JSON]) -> Iterator[Piece]:
        """Yield a piece for each message. It is read before the next is asked for."""
        for entry in entries:
            yield Piece([entry])

    def joins(self, previous: BaseMessage | None, message: BaseMessage) -> bool:
        """Return whether `message` usually shares an entry with the message before it."""
        return False

    def writes_cache_marks(self) -> bool:
        """Return whether a block's `cache_control` has a place."""
        return bool(common_facts(self.profile).get("cache_marks"))

    def as_list(self, content: Any) -> list[Any]:
        """Return an entry's blocks, which may be written as a string."""
        if isinstance(content, str):
            return [text_block(content)] if content else []
        if not isinstance(content, list | None):
            raise ValueError("its content must be a string or a list")
        return content or []

    # For readers.

    def own(self, block: Block, native: JSON) -> Block:
        """Return `block` with data that belongs to this provider."""
        return {**block, "origin": self.origin, "native": native}

    def with_fields(self, block: Block, fields: JSON) -> Block:
        """Return `block` with those of the provider's own `fields` that are set."""
        native = {key: value for key, value in fields.items() if value not in (None, [])}
        return self.own(block, native) if native else block

    def opaque(self, given: Any) -> Block:
        """Return a block that only this provider understands."""
        if not isinstance(given, dict):
            raise ValueError(f"a block must be an object, not {given!r:.80}")
        return self.own({"type": "native"}, given)

    def reasoning(self, text: str | None, native: JSON) -> Block:
        """Return a block of this provider's reasoning."""
        return self.own({"type": "reasoning", "reasoning": text or ""}, native)

    def call(self, call_id: Any, name: Any, arguments: Any) -> Block:
        """Return a call's block. If the arguments are not one object, it has them as text, and an `error`."""
        block = {"type": "tool_call", "id": "" if call_id is None else str(call_id), "name": str(name or "")}
        text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
        if not name:
            return {**block, "args": text, "kind": "malformed", "error": "The call names no tool."}
        try:
            return {**block, "args": parse_arguments(text)}
        except ValueError as error:
            reason = f"The arguments are not one JSON object: {error}."
            return {**block, "args": text, "kind": "malformed", "error": reason}

    def make_id(self, name: Any) -> str:
        """Return an id for a call that has none. It is not written back to this wire."""
        call_id = fresh_id(f"{name}/{len(self.made_ids)}", self.calls, self.made_ids)
        self.made_ids.add(call_id)
        return call_id

    def message(self, role: Any, blocks: list[Block], name: str | None = None) -> BaseMessage:
        """Return the message of a speaker, as against a tool."""
        if role == "assistant":
            return _reply(blocks, name)
        if role == "user":
            return HumanMessage(blocks, name=name)
        if role in ("system", "developer"):
            return SystemMessage(blocks, name=name)
        raise ValueError(f"the role {role!r} is not one of this format's")

    # For writers.

    def lose(self, what: str) -> None:
        """Report that something is left out."""
        self.notes.note("content", f"This format has no place for {what}, so it is left out.", lossy=True)

    def written(self, blocks: list[Block], write_block: Callable[[Block], JSON | None]) -> list[JSON]:
        """Return each block in the wire's form, and report those for which `write_block` has none."""
        parts = []
        for block in blocks:
            part = dict(block["native"]) if block["type"] == "native" else write_block(block)
            if part is None:
                self.lose(_describe(block))
                continue
            parts.append(part)
        return parts

    def shortest(self, parts: list[JSON], text_type: str = "text") -> Any:
        """Return `parts`, or a string if they are at most one plain text."""
        if not parts:
            return ""
        is_plain = len(parts) == 1 and parts[0].keys() == {"type", "text"} and parts[0]["type"] == text_type
        return parts[0]["text"] if is_plain else parts

    def arguments_text(self, call: Block) -> str:
        """Return a call's arguments, for a wire that holds them as text."""
        return call["args"] if isinstance(call["args"], str) else dumps(call["args"])

    def arguments_object(self, call: Block) -> Any:
        """Return a call's arguments, for a wire that holds only objects."""
        if not isinstance(call["args"], str):
            return call["args"]
        try:
            return parse_arguments(call["args"])
        except ValueError:
            message = f"The arguments of the invalid call {call['id']!r} are written as text under {UNPARSED!r}."
            self.notes.note("invalid_call", message, lossy=True)
            return {UNPARSED: call["args"]}

    def lose_error_flag(self, result: ToolMessage) -> None:
        """Report a failure that only its flag shows, on a wire that has no such flag."""
        if result.status == "error" and not result.text.startswith("Error"):
            self.lose(f"the error flag of the result for {result.tool_call_id!r}")


def media_block(given: JSON) -> Block | None:
    """Return an attachment in any form that a message takes as a plain media block, or `None` if it is not one."""
    try:
        [block] = as_blocks(normalize([given]))
    except (ValueError, TypeError):
        return None
    if block["type"] not in MEDIA or ("base64" in block and "mime_type" not in block):
        return None
    return {key: block[key] for key in _MEDIA_KEYS if key in block}


def split_at_results(entry: JSON, key: str, starts_piece: Callable[[Any, Any], bool]) -> Iterator[Piece]:
    """Cut an entry between each two neighbouring blocks for which `starts_piece(earlier, later)` is true."""
    blocks = entry.get(key)
    if not isinstance(blocks, list) or not blocks:
        yield Piece([entry])
        return
    runs = [[blocks[0]]]
    for block in blocks[1:]:
        if starts_piece(runs[-1][0], block):
            runs.append([])
        runs[-1].append(block)
    yield Piece([{**entry, key: runs[0]}])
    for run in runs[1:]:
        yield Piece([{"role": entry.get("role"), key: run}], joins=True)


def with_cache_mark(block: JSON, source: JSON) -> JSON:
    """Return `block` with the cache mark of `source`, if that has one."""
    if source.get("cache_control"):
        return {**block, "cache_control": source["cache_control"]}
    return block


def _reply(blocks: list[Block], name: str | None) -> AIMessage:
    calls = [block for block in blocks if block["type"] == "tool_call"]
    others = [block for block in blocks if block["type"] != "tool_call"]
    needs_marks = blocks != others + calls or any("native" in block for block in blocks)
    content = [_mark(block) for block in blocks] if needs_marks else others
    fields: list[JSON] = [
        {key: call[key] for key in ("name", "args", "id", "error", "kind") if key in call} for call in calls
    ]
    return AIMessage(
        content,
        name=name,
        tool_calls=[call for call in fields if "error" not in call],
        invalid_tool_calls=[call for call in fields if "error" in call],
    )


def _mark(block: Block) -> Block:
    if block["type"] != "tool_call":
        return block
    return {key: block[key] for key in ("type", "id", "origin", "native") if key in block}


def _describe(block: Block) -> str:
    if "file_id" in block:
        return f"the stored file {block['file_id']!r}"
    if "url" in block:
        return f"the {block['type']} at {block['url']}"
    if "mime_type" in block:
        return f"the {block['type']} of type {block['mime_type']}"
    return f"a {block['type']!r} block"
