"""How OpenAI writes a call of a tool that the request declares as something other than a function."""

from collections.abc import Iterator

from toolcall._internal.json import JSON, dumps, omit

from .reply import Call, pieces

_ID_PREFIXES = {
    "function_call": "fc",
    "custom_tool_call": "ctc",
    "shell_call": "sh",
    "local_shell_call": "lsh",
    "apply_patch_call": "apc",
    "computer_call": "cu",
    "mcp_approval_request": "mcpr",
}


def free_text(call: Call) -> str:
    """Return a scripted call's input for a custom tool: its one string argument, or else its raw text."""
    if isinstance(call.value, dict):
        match list(call.value.values()):
            case [str(text)]:
                return text
    return call.text


def call_item(call: Call, body: JSON, id_suffix: str) -> JSON:
    """Return the Responses item for a call, in the kind that `body` declares its tool as."""
    declaration = _declaration_of(call.name, body)
    item = {"call_id": call.id, **_own_fields(call, declaration), "status": "completed"}
    if "namespace" in declaration:
        item["namespace"] = declaration["namespace"]
    if item["type"] == "mcp_approval_request":
        item = omit(item, "call_id", "status")
    # Recorded fixtures keep the order of the keys.
    return {"type": item["type"], "id": f"{_ID_PREFIXES[item['type']]}_{id_suffix}", **item}


def opening_steps(item: JSON) -> Iterator[tuple[str, JSON]]:
    """Yield the events that announce and fill an item of these kinds, without `response.` in front of their types."""
    begun = item | {"status": "in_progress"} if "status" in item else item
    place = {"item_id": item["id"]}
    match item:
        case {"type": "custom_tool_call", "input": text}:
            yield "output_item.added", {"item": begun | {"input": ""}}
            yield from _text_steps("custom_tool_call_input", place, "input", text)
        case {"type": "shell_call", "action": {"commands": [*commands]}}:
            yield "output_item.added", {"item": begun | {"action": {"commands": []}}}
            for index, command in enumerate(commands):
                yield "shell_call_command.added", {"command_index": index, "command": ""}
                yield from _text_steps("shell_call_command", {"command_index": index}, "command", str(command))
        case {"type": "apply_patch_call", "operation": {"diff": str(diff)}}:
            yield "output_item.added", {"item": begun | {"operation": item["operation"] | {"diff": ""}}}
            yield from _text_steps("apply_patch_call_operation_diff", place, "diff", diff)
        case _:
            yield "output_item.added", {"item": begun}


def _text_steps(event: str, place: JSON, key: str, text: str) -> Iterator[tuple[str, JSON]]:
    for piece in pieces(text):
        yield f"{event}.delta", place | {"delta": piece}
    yield f"{event}.done", place | {key: text}


def _declaration_of(name: str, body: JSON) -> JSON:
    """Return the declaration of the tool `name`, with the name of its namespace if it is in one."""
    tools: list[JSON] = body.get("tools") or []
    for tool in tools:
        if tool["type"] == "namespace":
            for member in tool["tools"]:
                if member["name"] == name:
                    return {**member, "namespace": tool["name"]}
        elif tool.get("name", tool["type"]) == name or (tool["type"], name) == ("mcp", "mcp_approval"):
            return tool
    return {"type": "function"}


def _own_fields(call: Call, declaration: JSON) -> JSON:
    args = call.value if isinstance(call.value, dict) else {}
    match declaration["type"]:
        case "custom":
            return {"type": "custom_tool_call", "name": call.name, "input": free_text(call)}
        case "shell":
            action = {"timeout_ms": None, "max_output_length": None, **args}
            return {"type": "shell_call", "action": action, "environment": None}
        case "local_shell":
            return {"type": "local_shell_call", "action": {"type": "exec", "env": {}, **args}}
        case "apply_patch":
            return {"type": "apply_patch_call", "operation": args}
        case "computer" | "computer_use_preview":
            return {"type": "computer_call", "pending_safety_checks": [], **args}
        case "mcp":
            return {"type": "mcp_approval_request", **args, "arguments": dumps(args.get("arguments", {}))}
    return {"type": "function_call", "name": call.name, "arguments": call.text}
