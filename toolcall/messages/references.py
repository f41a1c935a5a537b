"""How a provider's own data refers to work that it began earlier, such as a program that calls tools.

The data is stored as it came, so any field may have any type. Only text counts as an id.
"""

from .._internal.json import JSON


def id_in(data: object, key: str) -> str | None:
    """Return the id that `data` has under `key`, if any."""
    value = data.get(key) if isinstance(data, dict) else None
    return value if isinstance(value, str) and value else None


def program_of(native: JSON) -> str | None:
    """Return the id of the program that made a call. Anthropic and OpenAI name it differently."""
    caller = native.get("caller")
    return id_in(caller, "tool_id") or id_in(caller, "caller_id")


def work_begun_by(native: JSON) -> str | None:
    """Return the id by which later replies may refer to this data."""
    if native.get("type") == "program":
        return id_in(native, "call_id")
    if native.get("type") in ("server_tool_use", "mcp_tool_use", "mcp_approval_request"):
        return id_in(native, "id")
    return None


def work_continued_by(native: JSON) -> str | None:
    """Return the id of the work that this data is a step or the outcome of."""
    if native.get("type") == "program_output":
        return id_in(native, "call_id")
    return program_of(native) or id_in(native, "tool_use_id") or id_in(native, "approval_request_id")
