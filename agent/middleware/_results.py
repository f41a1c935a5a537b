"""Builds the result that a tool wrapper returns in place of the tool's own."""

from toolcall import ToolMessage

from ..hooks.requests import ToolCallRequest


def error_result(request: ToolCallRequest, text: str) -> ToolMessage:
    """Return an error result that answers the request's call."""
    call = request.tool_call
    return ToolMessage(text, tool_call_id=call["id"], name=call["name"], status="error")
