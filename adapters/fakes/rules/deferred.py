"""What Anthropic and OpenAI refuse about tools that are defined in mid-conversation."""

from collections.abc import Iterator

from toolcall._internal.json import JSON

from ..request import Request
from . import common
from .common import list_at

_CLAUDE_WITHOUT_DEFERRAL = r"claude-3|claude-[a-z]+-4(-[01])?(-\d{8}|$)"


def on_anthropic(request: Request, blocks: list[JSON]) -> Iterator[str]:
    """Yield what is wrong with the deferred tools, and with the references in the history's `blocks`."""
    tools = list_at(request.body, "tools")
    deferred = [tool for tool in tools if tool.get("defer_loading")]
    if deferred and len(deferred) == len(tools):
        yield "At least one tool must have defer_loading=false"
    if any(tool.get("cache_control") for tool in deferred):
        yield "a tool may not have both defer_loading and cache_control"

    names = {tool.get("name") for tool in tools}
    for block in blocks:
        references = _references(block)
        if references and request.model_is(_CLAUDE_WITHOUT_DEFERRAL):
            yield "this model does not support tool_reference blocks"
        if references and len(references) < len(block["content"]):
            yield "Tool definitions/code execution functions cannot be mixed with other content"
        for name in references:
            if name not in names:
                yield f"Tool reference {name!r} not found in available tools"


def tools_in_prompt(body: JSON, blocks: list[JSON]) -> list[JSON]:
    """Return the tools that Claude has seen by the end of `blocks`. A deferred one counts once it is referred to."""
    referred = {name for block in blocks for name in _references(block)}
    return [tool for tool in list_at(body, "tools") if not tool.get("defer_loading") or tool.get("name") in referred]


def _references(block: JSON) -> list[str]:
    if block.get("type") != "tool_result":
        return []
    parts = common.blocks(block.get("content") or None)
    return [part["tool_name"] for part in parts if part["type"] == "tool_reference"]


def added_functions(body: JSON) -> list[JSON]:
    """Return the functions that the input of OpenAI Responses defines."""
    tools = [tool for item in _input(body) if item.get("type") == "additional_tools" for tool in item["tools"]]
    return [tool for tool in tools if tool["type"] == "function"]


def on_responses(body: JSON) -> Iterator[str]:
    """Yield what is wrong with the `additional_tools` items, and with the calls to their functions."""
    added = {tool["name"] for tool in added_functions(body)}
    for where, item in common.numbered("input", _input(body)):
        if item.get("type") == "additional_tools":
            yield from common.one_of(f"{where}.role", item.get("role"), ("developer",))
        elif item.get("type") == "function_call" and item["name"] in added and not item.get("namespace"):
            yield f"Missing namespace for function_call {item['name']!r}. It does not exist in the default namespace"


def _input(body: JSON) -> list[JSON]:
    items = body.get("input")
    return items if isinstance(items, list) else []
