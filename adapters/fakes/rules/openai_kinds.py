"""What OpenAI Responses refuses in the items of calls that are not a function's, and in any call's result."""

from collections.abc import Iterator

from toolcall._internal.json import JSON

from . import common
from .common import list_at, words

# For each type of item, the fields that it needs and the others that it may have.
_FIELDS = {
    "custom_tool_call": ("call_id name input", "id status namespace caller async"),
    "custom_tool_call_output": ("call_id output", "id status caller"),
    "shell_call": ("call_id action", "id status environment caller created_by"),
    "shell_call_output": ("call_id output", "id status max_output_length caller created_by"),
    "local_shell_call": ("id call_id action status", ""),
    "local_shell_call_output": ("call_id output", "id status"),
    "apply_patch_call": ("call_id operation status", "id caller"),
    "apply_patch_call_output": ("call_id status", "id output caller"),
    "computer_call": ("id call_id status", "action actions pending_safety_checks"),
    "computer_call_output": ("call_id output", "id status acknowledged_safety_checks"),
    "mcp_approval_request": ("id server_label name arguments", ""),
    "mcp_approval_response": ("approval_request_id approve", "id reason"),
}
# The type of the item that answers each type of call.
_ANSWERS = {kind: f"{kind}_output" for kind in _FIELDS if kind.endswith("_call")}
_ANSWERS["mcp_approval_request"] = "mcp_approval_response"


def item(where: str, given: JSON) -> Iterator[str]:
    """An item has the fields of its type."""
    if given["type"] not in _FIELDS:
        return
    needed, optional = _FIELDS[given["type"]]
    yield from common.known_fields(where, given, words(f"type {needed} {optional}"))
    for key in words(needed):
        if given.get(key) is None:
            yield f"{where}: {key!r} is required"
    match given:
        case {"type": "shell_call_output", "output": output}:
            if not isinstance(output, list) or any({"stdout", "stderr", "outcome"} - entry.keys() for entry in output):
                yield f"{where}: the output must be a list of objects with stdout, stderr and outcome"
        case {"type": "apply_patch_call_output", "status": status}:
            yield from common.one_of(f"{where}.status", status, ("completed", "failed"))
        case {"type": "computer_call_output", "output": output}:
            if not isinstance(output, dict) or not (output.get("image_url") or output.get("file_id")):
                yield f"{where}: the output must be a computer_screenshot with an image"


def pairing(items: list[JSON], has_stored_history: bool) -> Iterator[str]:
    """Each call is answered by an item of its own kind."""
    waiting: dict[tuple[str, str], JSON] = {}
    for given in items:
        kind = given["type"]
        if kind in _ANSWERS:
            waiting[_ANSWERS[kind], given.get("call_id") or given["id"]] = given
        elif kind in _ANSWERS.values():
            call_id = given.get("call_id") or given["approval_request_id"]
            call = waiting.pop((kind, call_id), None)
            if call is not None:
                yield from _safety_checks(call, given)
            elif not has_stored_history:
                yield f"the {kind} for {call_id!r} does not answer a call of that kind before it"
    for kind, call_id in waiting:
        yield f"the call {call_id!r} has no {kind}"


def callers(items: list[JSON]) -> Iterator[str]:
    """The result of a call that a program made names that program."""
    from_programs: dict[str, JSON] = {}
    for given in items:
        call_id = given.get("call_id", "")
        caller = given.get("caller") or {}
        if given["type"].endswith("_call") and caller.get("type") == "program":
            from_programs[call_id] = caller
        elif call_id in from_programs and caller != from_programs[call_id]:
            yield f"the result for {call_id!r} must have the caller of its call"


def _safety_checks(call: JSON, result: JSON) -> Iterator[str]:
    acknowledged = [check["id"] for check in list_at(result, "acknowledged_safety_checks")]
    for check in list_at(call, "pending_safety_checks"):
        if check["id"] not in acknowledged:
            yield f"the safety check {check['id']!r} is not acknowledged"
