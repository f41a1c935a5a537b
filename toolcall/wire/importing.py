"""Reads the conversation in a request into messages, without repairing it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .._internal.json import JSON
from ..messages import AIMessage, BaseMessage, SystemMessage, ToolMessage
from ..messages.content import as_blocks
from .adjustments import Adjustments
from .exporting import Exporter
from .history_format import HistoryFormat, Piece
from .imported import IMPORTED, Imported, extra_fields, make_layout
from .pairing import calls_of


class Importer:
    """Imports one request. `notes` tells of any part of the conversation that is not in it."""

    def __init__(self, form: HistoryFormat) -> None:
        self.notes = Adjustments()
        self._form = form
        self._exporter = Exporter(form)  # What it would write anyway need not be remembered.

    def read(self, request: Any) -> list[BaseMessage]:
        """Return the messages in a request body or a list of entries. Raises `ValueError`."""
        form = self._form
        fields = self._fields_of(request)
        messages = [self._system_message(name, fields[name]) for name in form.system_fields if fields.get(name)]

        previous = None
        for piece in form.split(self._entries_of(fields)):
            with _reporting(piece.entries):
                message = form.read(piece.entries)
                self._remember(message, piece, previous, leads=previous is None or previous.type == "system")
            messages.append(message)
            previous = message
        return messages

    def _fields_of(self, request: Any) -> JSON:
        form = self._form
        if not isinstance(request, dict):
            return {form.turns_field: request}
        fields = form.request_fields(request)
        kept_by_provider = [name for name in form.server_fields if fields.get(name)]
        for name in kept_by_provider:
            message = f"The provider keeps the part of the conversation that {name!r} refers to, so it is not imported."
            self.notes.note("content", message, lossy=True)
        has_system_prompt = any(fields.get(name) for name in form.system_fields)
        if form.turns_field not in fields and not (kept_by_provider or (has_system_prompt and form.server_fields)):
            raise ValueError(
                f"A request in this format has its conversation under {form.turns_field!r}, but this one has only "
                f"{list(fields)!r:.200}. Pass the whole request, or its list of messages."
            )
        return fields

    def _entries_of(self, fields: JSON) -> list[JSON]:
        entries = self._form.entries_in(fields.get(self._form.turns_field, []))
        if not isinstance(entries, list):
            raise ValueError(f"Expected a request body or a list of messages, not {entries!r:.120}.")
        for number, entry in enumerate(entries, 1):
            if not isinstance(entry, dict):
                raise ValueError(f"Message {number} must be an object, not {entry!r:.120}.")
        return entries

    def _system_message(self, field: str, value: Any) -> BaseMessage:
        form = self._form
        with _reporting([{field: value}]):
            message = SystemMessage(form.read_system(value))
            record: Imported = {}
            if not form.prefers_system_field or field != form.system_fields[0]:
                record["field"] = field
            written = form.write_system(self._exporter.blocks_of(message))
            self._attach(message, record, [value], [written])
        return message

    def _remember(self, message: BaseMessage, piece: Piece, previous: BaseMessage | None, leads: bool) -> None:
        form = self._form
        record: Imported = {}
        if piece.joins != form.joins(previous, message):
            record["joins"] = piece.joins
        if isinstance(message, SystemMessage) and leads and form.prefers_system_field:
            record["field"] = form.turns_field
        made_ids = [call_id for call_id in _call_ids_in(message) if call_id in form.made_ids]
        if made_ids:
            record["made_ids"] = made_ids
        written = form.write(message, self._exporter.blocks_of(message))
        self._attach(message, record, piece.entries, written)

    def _attach(self, message: BaseMessage, record: Imported, given: list[Any], written: list[Any]) -> None:
        if given != written:
            record["layout"] = make_layout(message, given)
            extras = extra_fields(given, written, self._form.spelling_keys)
            if extras:
                record["extras"] = extras
        # Outside a reply, opaque blocks are sent only from a message that has this record. A tool cannot forge one.
        has_opaque_input = message.type != "ai" and any("origin" in block for block in as_blocks(message.content))
        if record or has_opaque_input:
            message.additional_kwargs[IMPORTED] = {"origin": self._form.origin, **record}


def _call_ids_in(message: BaseMessage) -> list[str]:
    if isinstance(message, AIMessage):
        return [call["id"] for call in calls_of(message)]
    return [message.tool_call_id] if isinstance(message, ToolMessage) else []


@contextmanager
def _reporting(entries: list[JSON]) -> Iterator[None]:
    """Raise a `ValueError` that quotes `entries` in place of the errors that JSON of the wrong shape causes."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        reason = str(error) if isinstance(error, ValueError) else f"a field is missing or of the wrong type, {error!r}"
        quoted = ", ".join(f"{entry!r:.200}" for entry in entries[:3])
        raise ValueError(f"Cannot read {quoted}: {reason.rstrip('.')}. Is it in this provider's format?") from error
