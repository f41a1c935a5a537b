"""Builds the item of an earlier call, in the kind that it came in."""

from toolcall._internal.json import JSON, dumps
from toolcall.messages.content import Block
from toolcall.wire.client_tools import free_text_in

from .kinds import APPROVAL, COMPUTER, CUSTOM, LOCAL_SHELL, PATCH, SHELL


def kind_of_call(call: Block) -> str | None:
    """Return the type of the item that a call came in, or `None` for a function's."""
    kind: str | None = call.get("native", {}).get("type")
    return kind


def call_fields(call: Block) -> JSON | None:
    """Return the fields that hold a call in its item, or `None` if that kind of item cannot hold its arguments.

    They are made from the arguments, not from a copy of the item, so that a change to the message is what gets sent.
    """
    kind = kind_of_call(call)
    args = call["args"]
    if kind is None:
        return {"type": "function_call", "call_id": call["id"], "name": call["name"], "arguments": dumps(args)}
    if kind == CUSTOM:
        text = free_text_in(args)
        return None if text is None else {"type": kind, "call_id": call["id"], "name": call["name"], "input": text}
    if kind == APPROVAL:
        return _approval_request(args)
    fields = _work_of(kind, args)
    if fields is None:
        return None
    return {"type": kind, "call_id": call["id"], **fields, "status": "completed"}


def _work_of(kind: str, args: JSON) -> JSON | None:
    match args:
        case {"commands": list()} if kind == SHELL:
            return {"action": args}
        case {"command": list()} if kind == LOCAL_SHELL:
            return {"action": {"type": "exec", "env": {}, **args}}
        case {"type": "delete_file", "path": str()} | {"type": str(), "path": str(), "diff": str()} if kind == PATCH:
            return {"operation": args}
        case {"actions": list()} | {"action": dict()} if kind == COMPUTER:
            return {key: args[key] for key in ("actions", "action") if key in args}
    return None


def _approval_request(args: JSON) -> JSON | None:
    match args:
        case {"server_label": str(server_label), "name": str(name), "arguments": dict(arguments)}:
            return {"type": APPROVAL, "server_label": server_label, "name": name, "arguments": dumps(arguments)}
    return None
