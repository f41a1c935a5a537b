"""Anthropic's deferred loading. The server puts a deferred tool's definition where a result refers to it."""

from dataclasses import replace

from toolcall._internal.json import JSON
from toolcall.wire import WireTool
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
