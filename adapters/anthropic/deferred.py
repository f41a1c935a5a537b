"""Anthropic's deferred loading. The server puts a deferred tool's definition where a result refers to it."""

from dataclasses import replace

from toolcall._internal.json import JSON
from toolcall.messages.content import text_block
from toolcall.wire import Prompt, WireTool
from toolcall.wire.deferred import Deferred

# The server is reported to add to the system prompt once any tool is deferred. With this one, which no result refers
# to and so the model never sees, that happens in the first request and not after the first search.
_PLACEHOLDER = WireTool("deferred_tools_placeholder", "Never available.", {"type": "object", "properties": {}})


def functions_to_send(deferred: Deferred) -> list[WireTool]:
    """Return all the functions of a request, with the deferred ones marked."""
    if not deferred.is_on:
        return deferred.up_front
    marked = [replace(tool, extras=tool.extras | {"defer_loading": True}) for tool in (_PLACEHOLDER, *deferred.tools)]
    return deferred.up_front + marked


def refer_to_added_tools(messages: list[JSON], deferred: Deferred) -> None:
    """Make each result that adds tools a list of references to them. The server refuses any text beside those."""
    if not deferred.by_result:
        return
    for message in messages:
        for block in message["content"]:
            if block["type"] == "tool_result" and block["tool_use_id"] in deferred.by_result:
                added = deferred.by_result[block["tool_use_id"]]
                block["content"] = [{"type": "tool_reference", "tool_name": tool.name} for tool in added]


def name_unbound_tools(messages: list[JSON], definitions: list[JSON], prompt: Prompt) -> None:
    """Write as text an imported result's references, unless all their tools are sent. The server would refuse them."""
    sent = {definition.get("name") for definition in definitions}
    results = [block for message in messages for block in message["content"] if block.get("type") == "tool_result"]
    for result in results:
        content = result.get("content")
        if not isinstance(content, list) or {_tool_referred_to(block) for block in content} - {None} <= sent:
            continue
        prompt.notes.note("content", "A result's references to tools that are not bound are sent as text.")
        result["content"] = [text_block(name) if (name := _tool_referred_to(block)) else block for block in content]


def _tool_referred_to(block: JSON) -> str | None:
    return block.get("tool_name") if block.get("type") == "tool_reference" else None
