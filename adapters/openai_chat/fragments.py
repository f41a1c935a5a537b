"""Decides which call each streamed fragment belongs to.

OpenAI gives every call an index of its own, and sends its id and name once. Other hosts reuse indexes, restate ids and
names, send a name in pieces, or leave any of these out. Taking two calls for one loses a call, and taking one for two
may run a tool twice.
"""

from typing import Any

from toolcall._internal.json import JSON
from toolcall.messages.arguments import parse_value
from toolcall.wire import Part, Reply

from .custom_tools import CUSTOM_CALL
from .reply import extra_content, takes_free_text


class CallAssembler:
    """Writes the fragments in `delta.tool_calls` to the calls of a reply."""

    def __init__(self, reply: Reply) -> None:
        self._reply = reply
        # The latest call at each index. Under `None` is the latest of all, for fragments that have no index.
        self._by_index: dict[int | None, Part] = {}
        # Finished calls whose name has come again: either restated, or the start of a second call of that tool.
        self._named_again: set[Part] = set()

    def add(self, fragment: JSON) -> None:
        """Read one fragment."""
        function = fragment.get("function") or fragment.get("custom") or {}
        index = fragment.get("index")
        call_id = fragment.get("id")
        name = function.get("name")
        arguments = function.get("arguments", function.get("input"))

        # Nearly every fragment is only more arguments for the call at its index, and needs no routing.
        call = self._by_index.get(index)
        if call is None or call_id or name or self._named_again:
            if call_id == "null":
                call_id = None
            call = self._route(index, call_id, name, arguments)
            if call is None:
                return
            self._by_index[index] = call
            self._by_index[None] = call

        if "extra_content" in fragment:
            call.native = extra_content(fragment) or call.native
        if call.native is None and fragment.get("custom") and takes_free_text(self._reply, call.name):
            call.native = dict(CUSTOM_CALL)
        if call.native == CUSTOM_CALL:
            self._reply.write_free_text(call, arguments or "")
        else:
            self._reply.write_arguments(call, arguments)

    def _route(self, index: int | None, call_id: str | None, name: str | None, arguments: Any) -> Part | None:
        """Return the call that a fragment continues or starts, or `None` if the fragment adds nothing."""
        call = self._candidate(index, call_id, name)
        if call is None:
            if call_id or name or arguments:
                return self._reply.add_call(call_id, name)
            return None

        same_id = call_id and call_id == call.given_id
        if same_id and name in (call.name, None, "") and _restates(call, arguments):
            return None

        if name and call.name:
            if name != call.name:
                name_may_go_on = call.given_id and not call_id and not call.pieces
                if not name_may_go_on:
                    return self._reply.add_call(call_id, name)
                name = _longer_name(call.name, name)
            elif _could_be_another_call(call, index, call_id):
                self._named_again.add(call)

        # The first arguments after a repeated name tell which it was.
        if arguments and call in self._named_again:
            self._named_again.remove(call)
            if _begins_an_object(arguments):
                if call.given_id and _restates(call, arguments):
                    return None
                return self._reply.add_call(call_id, call.name)

        brings_id = call_id and not call.given_id
        brings_name = name and name != call.name
        if brings_id or brings_name:
            self._reply.identify(call, call_id, name)
        return call

    def _candidate(self, index: int | None, call_id: str | None, name: str | None) -> Part | None:
        """Return the call that a fragment's index and id point to, or `None` if they point to a new one."""
        at_index = self._by_index.get(index)
        if not call_id:
            return at_index
        if at_index is None:
            # A name at a new index starts a call, even if the host has used the id before.
            return None if name else self._latest_with_id(call_id)
        if at_index.given_id == call_id:
            return at_index

        with_id = self._latest_with_id(call_id)
        if with_id is not None:
            return with_id
        index_is_taken = at_index.name and (at_index.given_id or at_index.pieces)
        if name and index_is_taken:
            return None
        return at_index

    def _latest_with_id(self, call_id: str) -> Part | None:
        for call in reversed(self._reply.calls):
            if call.given_id == call_id:
                return call
        return None


def _longer_name(so_far: str, piece: str) -> str:
    """Return a name that comes in pieces, each of which may or may not repeat those before it."""
    if piece.startswith(so_far):
        return piece
    return so_far + piece


def _could_be_another_call(call: Part, index: int | None, call_id: str | None) -> bool:
    """Return whether a fragment that repeats the name of `call` might start a second call of the same tool."""
    has_an_id = call_id or call.given_id
    if index is not None and has_an_id:
        return False
    return _is_whole(call)


def _begins_an_object(arguments: Any) -> bool:
    return not isinstance(arguments, str) or arguments.lstrip().startswith("{")


def _is_whole(call: Part) -> bool:
    """Return whether a call's arguments so far are a complete object."""
    if not call.pieces or not call.pieces[-1].rstrip().endswith("}"):
        return False
    try:
        return isinstance(parse_value(call.text), dict)
    except ValueError:
        return False


def _restates(call: Part, arguments: Any) -> bool:
    """Return whether these are a finished call's arguments again, as some hosts send in their closing chunk."""
    if not isinstance(arguments, str) or len(arguments) != call.size:
        return False
    return arguments == call.text and _is_whole(call)
