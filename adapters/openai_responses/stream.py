"""Reads a stream of OpenAI Responses."""

from toolcall._internal.json import JSON
from toolcall.messages.references import id_in
from toolcall.wire import Part, Reply, failure

from .kind_reader import call_id_of
from .kinds import APPROVAL, CUSTOM, PATCH, SHELL
from .reply import ResponsesParser

# The kind of part that each delta adds to.
_DELTAS = {
    "response.output_text.delta": "text",
    "response.refusal.delta": "text",
    "response.function_call_arguments.delta": "tool_call",
    "response.reasoning_summary_text.delta": "reasoning",
    "response.reasoning_text.delta": "reasoning",
}
# The kind of call that each of these events gives a preview of.
_PREVIEWS = {
    "response.custom_tool_call_input.delta": CUSTOM,
    "response.shell_call_command.added": SHELL,
    "response.shell_call_command.delta": SHELL,
    "response.apply_patch_call_operation_diff.delta": PATCH,
}

# An item's `output_index` and id. Some hosts send no index, some no id, and some change the id between events.
_Address = tuple[int | None, str | None]
_NO_ADDRESS: _Address = (None, None)


class ResponsesDecoder(ResponsesParser):
    """Reads output items, whole or streamed. Deltas are for display: an item's finished form outranks them."""

    def __init__(self, reply: Reply) -> None:
        super().__init__(reply)
        # Each announced part, under its address and under both halves of it.
        self._parts: dict[_Address | int | str | None, Part] = {}
        self._finished_items: dict[_Address, JSON] = {}
        self._awaiting_arguments: set[Part] = set()  # Announced calls that have had no `arguments.done`.

    def event(self, event: JSON) -> None:
        """Read an event."""
        event_type = event.get("type", "")
        if event_type in _DELTAS:
            self._read_delta(event_type, event)
            return
        match event_type:
            case "response.created":
                self._read_header(event["response"])
            case "response.output_item.added":
                self._read_item_added(event.get("output_index"), event["item"])
            case "response.function_call_arguments.done":
                self._read_arguments_done(event)
            case "response.output_item.done":
                self._read_item_done(event.get("output_index"), event["item"])
            case "response.completed" | "response.incomplete" | "response.failed" | "response.cancelled":
                self._read_end(event_type.removeprefix("response."), event["response"])
            case "error":
                raise failure(event)
            case _ if event_type in _PREVIEWS:
                self._read_preview(_PREVIEWS[event_type], event)

    def close(self) -> None:
        """Refuse a call that was announced and then got neither arguments nor an end."""
        super().close()
        for call in self._awaiting_arguments:
            if not call.closed and not call.pieces:
                call.cut_off = True

    def _read_end(self, status: str, response: JSON) -> None:
        """Read the closing response. Where its status and the event's differ, the one that is not a success counts."""
        if status == "completed" and response.get("status") not in (None, "in_progress", "queued"):
            status = response["status"]
        self.whole({"output": [], **response, "status": status})
        self.reply.ended = True

    def _read_delta(self, event_type: str, event: JSON) -> None:
        if event_type == "response.refusal.delta":
            self._refused = True
        kind = _DELTAS[event_type]
        part = self._part_for_event(event, kind)
        if part is None:
            if kind == "tool_call":
                return  # The finished item will bring the whole call.
            part = self.reply.add(kind)
        self.reply.write(part, event["delta"])

    def _read_preview(self, kind: str, event: JSON) -> None:
        call = self._part_for_event(event, "tool_call")
        if call is not None and self._kinds.kind_of(call) == kind:
            self._kinds.preview(call, event)

    def _read_item_added(self, index: int | None, item: JSON) -> None:
        item_id = id_in(item, "id")
        part = self._parts.get((index, item_id))
        if part is None or not part.just_began(call_id_of(item)):
            part = self._start_item(item)
            self._parts[index, item_id] = part
            self._parts[index] = part
            self._parts[item_id] = part
        if part.kind == "tool_call":
            self._awaiting_arguments.add(part)
            self._keep_fallback_arguments(part, item)

    def _read_arguments_done(self, event: JSON) -> None:
        call = self._part_for_event(event, "tool_call")
        if call is not None:
            self._awaiting_arguments.discard(call)
            self._complete(call, event.get("arguments"))

    def _read_item_done(self, index: int | None, item: JSON) -> None:
        address = (index, id_in(item, "id"))
        part = self._part_for_item(address, item)
        if part is None:
            came_twice = address != _NO_ADDRESS and self._finished_items.get(address) == item
            if came_twice:
                return
            part = self._start_item(item)
        self._finish_item(part, item)
        self._finished_items[address] = item

    def _part_for_event(self, event: JSON, kind: str) -> Part | None:
        """Return the open part that a delta, or the end of a call's arguments, belongs to."""
        index = event.get("output_index")
        item_id = id_in(event, "item_id")
        for key in ((index, item_id), index, item_id):
            part = self._open_part_at(key, kind)
            if part is not None:
                return part
        if kind == "tool_call" and index is not None:
            return None  # Another call's arguments must never be taken for this one's.
        return self._last_open_part(kind)

    def _part_for_item(self, address: _Address, item: JSON) -> Part | None:
        """Return the part that a finished item completes."""
        kind = self._part_kind(item)
        for key in (address, *address):
            part = self._open_part_at(key, kind)
            if part is None:
                continue
            if not part.given_id or part.given_id == call_id_of(item):
                return part
            # The host may have changed the call's id, which only the whole address and the name can show.
            # An approval request has no other id than its item's, which leaves only the index.
            is_whole_address = (key == address and address != _NO_ADDRESS) or item.get("type") == APPROVAL
            if is_whole_address and part.name == self._kinds.tool_name(item):
                return part
        if kind == "tool_call":
            return self._call_with_same_id(item)
        return self._last_open_part(kind)

    def _call_with_same_id(self, item: JSON) -> Part | None:
        """Return the open call with this item's id, or else a call that the item only repeats."""
        call_id = call_id_of(item)
        for call in self.reply.calls:
            if not call.closed and call.given_id == (call_id or ""):
                return call
        for call in self.reply.calls:
            if call.given_id == call_id and call.text == item.get("arguments"):
                return call
        return None

    def _open_part_at(self, key: _Address | int | str | None, kind: str) -> Part | None:
        if key is None:
            return None
        part = self._parts.get(key)
        if part is None or part.kind != kind or part.closed:
            return None
        return part

    def _last_open_part(self, kind: str) -> Part | None:
        for part in reversed(self.reply.parts):
            if part.kind == kind and not part.closed:
                return part
        return None
