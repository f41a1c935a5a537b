"""Reads the items that ask the client for something, and are not function calls, into ordinary calls."""

import json

from toolcall._internal.json import JSON, omit, without_none
from toolcall.messages.arguments import parse_arguments
from toolcall.tools.declarations import MCP_APPROVAL
from toolcall.wire import Part, Reply

from .kinds import APPROVAL, COMPUTER, CUSTOM, KINDS, LOCAL_SHELL, PATCH, SAFETY_CHECKS, SHELL, is_in_a_container

TOOL_NAMES = {SHELL: "shell", LOCAL_SHELL: "local_shell", PATCH: "apply_patch", APPROVAL: MCP_APPROVAL}
# The fields of an item that go back with it, beside those that become the call's arguments.
_KEPT_FIELDS = ("type", "id", "namespace", "caller", "environment", SAFETY_CHECKS)
# The provider answers these itself, although they have a `call_id`.
_HOSTED = ("program", "clock_call")


class KindReader:
    """Writes such calls to a reply. Deltas only make a preview: a call is cut off until its finished item arrives."""

    def __init__(self, reply: Reply) -> None:
        self._reply = reply
        self._items: dict[Part, JSON] = {}  # The latest form of each call's item.
        self._command_indexes: dict[Part, int] = {}  # The command that each shell call's preview has reached.

    def reads(self, item: JSON) -> bool:
        """Return whether `item` is a call of a known kind."""
        if item.get("type") == SHELL:
            if any(call.given_id == item.get("call_id") for call in self._items):
                return True  # Only its finished item may name a container, and `close` looks at that.
            return not is_in_a_container(item) and not self._reply.toolset.leaves_unpaired("shell")
        return item.get("type") in KINDS

    def kind_of(self, call: Part) -> str | None:
        """Return the type of a call's item, or `None` if it is not one of this reader's."""
        return self._items.get(call, {}).get("type")

    def tool_name(self, item: JSON) -> str | None:
        """Return the name of the tool that any call's item is for."""
        if item.get("type") != COMPUTER:
            return TOOL_NAMES.get(item.get("type", ""), item.get("name"))
        # Both declarations make the same item.
        return "computer_use_preview" if "computer_use_preview" in self._reply.toolset.declared else "computer"

    def start(self, item: JSON) -> Part:
        """Start a call."""
        call = self._reply.add_call(call_id_of(item), self.tool_name(item), native=kept_fields(item))
        call.cut_off = True
        self._items[call] = item
        return call

    def preview(self, call: Part, event: JSON) -> None:
        """Add a piece of a call's free text, command or diff."""
        text = event.get("delta") or event.get("command") or ""
        kind = self.kind_of(call)
        if kind == CUSTOM:
            self._reply.write_free_text(call, text)
            return
        if kind == SHELL:
            self._begin_command(call, event.get("command_index", 0))
        elif not call.pieces:
            operation = self._items[call].get("operation") or {}
            opening = _as_text(without_none(type=operation.get("type"), path=operation.get("path"), diff=""))
            self._reply.write(call, opening.removesuffix('"}'))
        quoted = _as_text(text)
        self._reply.write(call, quoted[1:-1])

    def finish(self, call: Part, item: JSON) -> None:
        """Complete a call from its finished item."""
        self._items[call] = item
        call.native = kept_fields(item)
        if not call.name or not call.given_id:
            self._reply.identify(call, call_id_of(item), self.tool_name(item))
        try:
            self._write_arguments(call, item)
        except ValueError as error:
            if not _is_unfinished(item):
                self._reply.refuse(call, "malformed", f"The {item['type']} cannot be read: {error}.")
        call.cut_off = _is_unfinished(item)

    def close(self) -> None:
        """Decide, now that all items are known, which of them still wait for the client."""
        natives = [part for part in self._reply.parts if part.kind == "native" and part.native]
        answered = {part.native.get("call_id") for part in natives if part.native and _is_output(part.native)} - {None}
        for call, item in self._items.items():
            if item.get("call_id") in answered or (item["type"] == SHELL and is_in_a_container(item)):
                self._leave_to_provider(call, item)
            elif item.get("status") == "in_progress" and self._reply.finish != "stop":
                call.cut_off = True
        for part in natives:
            item = part.native or {}
            if _asks_the_client(item) and item.get("call_id") not in answered:
                self._refuse_unknown(part, item)

    def _begin_command(self, call: Part, index: int) -> None:
        if not call.pieces:
            self._reply.write(call, '{"commands":["')
        elif index != self._command_indexes.get(call):
            self._reply.write(call, '","')
        self._command_indexes[call] = index

    def _write_arguments(self, call: Part, item: JSON) -> None:
        if item["type"] == CUSTOM:
            text = item.get("input")
            if not isinstance(text, str) and (text is not None or not call.pieces):
                raise ValueError("its input is not text")
            self._reply.end_free_text(call, text or None)
            return
        arguments = arguments_of(item)
        # The rest of the text goes out too, so that a stream's pieces add up to JSON.
        text = _as_text(arguments)
        if text.startswith(call.text):
            self._reply.write(call, text.removeprefix(call.text))
        self._reply.rewrite(call, arguments)

    def _leave_to_provider(self, call: Part, item: JSON) -> None:
        """Take back a call that the provider has run itself, so that it does not run here as well."""
        self._reply.calls.remove(call)
        for index, other in enumerate(self._reply.calls):
            other.index = index
        call.kind = "native"
        call.native = dict(item)
        call.pieces = []

    def _refuse_unknown(self, part: Part, item: JSON) -> None:
        """Put an invalid call in the place of an item that waits for an answer which we cannot build."""
        kind = item["type"]
        arguments = omit(item, "type", "id", "call_id", "status")
        call = self._reply.add_call(call_id_of(item), kind, arguments, without_none(type=kind, id=item.get("id")))
        self._reply.refuse(call, "not_allowed", f"This client cannot run a {kind}, so it did not. Use another tool.")
        parts = self._reply.parts
        parts[parts.index(part)] = parts.pop()


def call_id_of(item: JSON) -> str | None:
    """Return the id by which an item is answered."""
    return item.get("id") if _is_request(item) else item.get("call_id")


def _as_text(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def kept_fields(item: JSON) -> JSON:
    """Return the `native` of a call."""
    return {key: item[key] for key in _KEPT_FIELDS if item.get(key) is not None}


def arguments_of(item: JSON) -> JSON:
    """Return the arguments of a call that is not free text. Raises `ValueError` if the item lacks them."""
    kind = item["type"]
    if kind == SHELL:
        return _fields_of(item, "action", first=("commands",))
    if kind == LOCAL_SHELL:
        action = _fields_of(item, "action", first=("command",))
        return omit(action, "type") if action.get("env") else omit(action, "type", "env")
    if kind == PATCH:
        return _fields_of(item, "operation", first=("type", "path"))
    if kind == COMPUTER:
        if not item.get("actions") and not item.get("action"):
            raise ValueError("it has no action")
        return {key: item[key] for key in ("actions", "action", SAFETY_CHECKS) if item.get(key)}
    arguments = parse_arguments(item.get("arguments") or "")
    return {"server_label": item.get("server_label"), "name": item.get("name"), "arguments": arguments}


def _fields_of(item: JSON, key: str, first: tuple[str, ...]) -> JSON:
    """Return the fields that are set in one of an item's objects. `first` are required, and lead as in a preview."""
    fields = item.get(key)
    if not isinstance(fields, dict) or any(fields.get(name) is None for name in first):
        raise ValueError(f"it needs an {key} with {' and '.join(first)}")
    return {name: fields[name] for name in (*first, *fields) if fields[name] is not None}


def _is_unfinished(item: JSON) -> bool:
    if item.get("status") == "in_progress":
        return item["type"] not in (SHELL, LOCAL_SHELL)  # OpenAI's guide shows a waiting shell call with this status.
    return item.get("status") == "incomplete"


def _is_output(item: JSON) -> bool:
    return str(item.get("type")).endswith("_output")


def _is_request(item: JSON) -> bool:
    return str(item.get("type")).endswith("_request") and not item.get("call_id")


def _asks_the_client(item: JSON) -> bool:
    """Return whether an item of a kind that we do not read waits for the client. A hosted call has no `call_id`."""
    if item.get("type") in (None, *KINDS, *_HOSTED) or _is_output(item):
        return False
    if item.get("execution"):
        return bool(item["execution"] == "client")
    return bool(call_id_of(item))
