"""Writes messages as the fields that hold a conversation on one wire, without repairing them."""

import re
from collections import defaultdict, deque
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

from .._internal.json import JSON, dumps, omit
from ..messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from ..messages.content import MEDIA, Block, as_blocks, text_block
from .approvals import APPROVAL_SENT
from .assistant_content import WRITTEN_BETWEEN, check_no_hidden_calls, with_phase
from .content import mime_type_of
from .history_format import HistoryFormat
from .imported import Imported, original_entries, record_of
from .pairing import Call, calls_of
from .profile import NOTHING, common_facts


class Exporter:
    """Exports one conversation. Whatever the wire has no place for is reported in the format's `notes`."""

    def __init__(self, form: HistoryFormat) -> None:
        self._form = form

    def write(self, messages: Sequence[BaseMessage]) -> JSON:
        """Return the fields. They share nothing with `messages`."""
        prompts: dict[str, list[BaseMessage]] = defaultdict(list)
        entries: list[JSON] = []
        previous = None
        for message in messages:
            if not isinstance(message, SystemMessage | HumanMessage | AIMessage | ToolMessage):
                raise TypeError(f"A {type(message).__name__} is not part of a conversation, so it cannot be exported.")
            field = self._field_for(message, leads=not entries)
            if field == self._form.turns_field:
                self._add(entries, message, previous)
                previous = message
            else:
                prompts[field].append(message)
        fields = {field: self._system_prompt(prompt) for field, prompt in prompts.items()}
        return deepcopy({**fields, self._form.turns_field: entries})

    def blocks_of(self, message: BaseMessage) -> list[Block]:
        """Return a message's content with each call in its place, and with only this provider's opaque data."""
        blocks = [fitted for block in as_blocks(message.content) if (fitted := self._fit(block))]
        if not isinstance(message, AIMessage):
            return blocks
        if not calls_of(message):
            check_no_hidden_calls(message)
        metadata = message.response_metadata
        if metadata.get("phase") and self._is_own(metadata.get("origin")):
            blocks = [with_phase(block, metadata["phase"]) for block in blocks]
        return self._place_calls(message, blocks)

    def _place_calls(self, message: AIMessage, blocks: list[Block]) -> list[Block]:
        blocks = _with_calls(blocks, calls_of(message))
        self._form.calls |= {block["id"]: block for block in blocks if block["type"] == "tool_call"}
        return blocks

    def _field_for(self, message: BaseMessage, leads: bool) -> str:
        form = self._form
        if not isinstance(message, SystemMessage):
            return form.turns_field
        if leads:
            usual = form.system_fields[0] if form.prefers_system_field else form.turns_field
            return self._own_record(message).get("field", usual)
        if form.has_system_entries or self._own_record(message).get("field") == form.turns_field:
            return form.turns_field
        form.notes.note("system_message", "A system message in mid-conversation joins the system prompt.", lossy=True)
        return form.system_fields[0]

    def _system_prompt(self, messages: list[BaseMessage]) -> Any:
        original = self._original(messages[0]) if len(messages) == 1 else None
        if original is not None:
            return original[0]
        blocks = []
        for message in messages:
            self._report_losses(message)
            blocks += self.blocks_of(message)
        return self._form.write_system(blocks)

    def _add(self, entries: list[JSON], message: BaseMessage, previous: BaseMessage | None) -> None:
        form = self._form
        record = self._own_record(message)
        form.made_ids.update(record.get("made_ids", ()))
        if message.additional_kwargs.get(APPROVAL_SENT):
            warning = "An MCP approval has been sent before. Sent again without its outcome, it repeats the call."
            form.notes.note("approval", warning, lossy=True)

        written = self._original(message) if self._was_an_entry(message) else None
        if written is None:
            self._report_losses(message)
            written = form.write(message, self.blocks_of(message))
        elif isinstance(message, AIMessage):
            self._place_calls(message, as_blocks(message.content))  # A later result is written to match its call.

        joins = record.get("joins", form.joins(previous, message))
        if joins and entries and written and entries[-1].get("role") == written[0].get("role"):
            self._join(entries[-1], written[0])
        else:
            entries += [self._extensible(entry) for entry in written]

    def _join(self, entry: JSON, addition: JSON) -> None:
        key = self._form.blocks_key
        entry[key] = self._form.as_list(entry[key])
        entry[key] += self._form.as_list(addition[key])

    def _extensible(self, entry: JSON) -> JSON:
        """Return an entry to which `_join` can add without changing a message."""
        blocks = entry.get(self._form.blocks_key)
        return {**entry, self._form.blocks_key: list(blocks)} if isinstance(blocks, list) else dict(entry)

    def _was_an_entry(self, message: BaseMessage) -> bool:
        if not isinstance(message, SystemMessage):
            return True
        return self._own_record(message).get("field", self._form.turns_field) == self._form.turns_field

    def _original(self, message: BaseMessage) -> list[Any] | None:
        return original_entries(message) if self._own_record(message) else None

    def _report_losses(self, message: BaseMessage) -> None:
        """Report what is lost when a message is written from its fields alone."""
        form = self._form
        record = record_of(message)
        if record.get("extras"):
            names = ", ".join(map(repr, record["extras"]))
            condition = "while the message is unchanged" if self._own_record(message) else f"for {record['origin']}"
            warning = f"Imported fields are left out, as they hold only {condition}: {names}."
            form.notes.note("content", warning, lossy=True)
        if message.name and not isinstance(message, ToolMessage) and not form.has_names:
            form.lose(f"the name on a {message.type} message")

    def _fit(self, block: Block) -> Block | None:
        form = self._form
        kind = block["type"]
        if "origin" in block and not self._is_own(block["origin"]):
            message = f"Reasoning and other opaque data from {block['origin']} is left out."
            form.notes.note("foreign_data", message, lossy=True)
            if kind in ("reasoning", "native"):
                return None
            block = omit(block, "origin", "native")
        elif "origin" not in block:
            block = omit(block, "native")

        if kind == "native" and "native" not in block:
            form.lose("a 'native' block without an origin")
            return None
        if kind == "reasoning" and WRITTEN_BETWEEN in block.get("native", {}):
            before, after = block["native"][WRITTEN_BETWEEN]
            return text_block(before + block["reasoning"] + after)
        if "cache_control" in block and not form.writes_cache_marks():
            form.lose("a cache mark")
            block = omit(block, "cache_control")
        if kind in MEDIA:
            return self._fit_attachment(block)
        return block

    def _fit_attachment(self, block: Block) -> Block | None:
        own_ids = common_facts(self._form.profile).get("file_ids", NOTHING)
        if "file_id" in block and "url" not in block and not re.fullmatch(own_ids, block["file_id"]):
            self._form.lose(f"the stored file {block['file_id']!r}")
            return None
        return {**block, "mime_type": block.get("mime_type") or mime_type_of(block)}

    def _own_record(self, message: BaseMessage) -> Imported:
        record = record_of(message)
        return record if self._is_own(record.get("origin")) else {}

    def _is_own(self, origin: object) -> bool:
        """Return whether data is from this provider, whichever of its vendors and hosts made it."""
        return _provider_in(str(origin)) == _provider_in(self._form.origin)


def _provider_in(origin: str) -> str:
    return re.split("[/@]", origin)[0]


def _with_calls(blocks: list[Block], calls: list[Call]) -> list[Block]:
    """Return `blocks` with each call in the place of its mark, and the calls that have none at the end."""
    unplaced = dict(enumerate(map(_call_block, calls)))
    numbers: dict[str, deque[int]] = defaultdict(deque)
    for number, call in unplaced.items():
        numbers[call["id"]].append(number)

    placed = []
    for block in blocks:
        if block["type"] != "tool_call":
            placed.append(block)
        elif numbers[block.get("id", "")]:
            call = unplaced.pop(numbers[block.get("id", "")].popleft())
            placed.append(block | call)
        elif "name" in block:
            raise ValueError(
                "An assistant's message has a call in its content but not in its tool_calls. Put it there."
            )
    return [*placed, *unplaced.values()]


def _call_block(call: Call) -> Block:
    args = call["args"]
    if call.get("partial"):  # A preview's values may be cut short, so they must not pass for the model's own.
        args = dumps(args)[:-1]
    return {"type": "tool_call", "id": call["id"], "name": call["name"], "args": args}
