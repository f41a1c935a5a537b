"""What Anthropic refuses about the tools that it defines and the client runs. The source is its tool reference."""

import re
from collections.abc import Iterator

from toolcall._internal.json import JSON

from ..request import Request
from . import common
from .common import list_at, object_at, words

_SHARED_MEMBERS = words(
    "double_click hold_key key left_click left_click_drag left_mouse_down left_mouse_up middle_click mouse_move "
    "right_click screenshot scroll triple_click type wait zoom"
)
TAB_MEMBERS = words("close_tab list_tabs new_tab switch_tab")
OPT_IN_MEMBERS = words("file_upload javascript_exec read_console read_network")
_PAGE_MEMBERS = words("find form_input get_page_text hover navigate read_page scroll_to")
MEMBERS = {
    "computer": (*_SHARED_MEMBERS, "cursor_position"),
    "browser": (*_SHARED_MEMBERS, *TAB_MEMBERS, *OPT_IN_MEMBERS, *_PAGE_MEMBERS),
}
# The name that a tool must have, by a pattern for its type.
NAMES = {
    r"bash_\d{8}": "bash",
    r"memory_\d{8}": "memory",
    r"computer_\d{8}": "computer",
    r"text_editor_(20241022|20250124)": "str_replace_editor",
    r"text_editor_(20250429|20250728)": "str_replace_based_edit_tool",
}
BETAS = {
    r"(bash|text_editor|computer)_20241022": "computer-use-2024-10-22",
    r"computer_20250124": "computer-use-2025-01-24",
    r"computer_20251124": "computer-use-2025-11-24",
}


def toolset_of(name: str, body: JSON) -> str | None:
    """Return the toolset that offers a member of this name, unless a function has the name too."""
    if any(tool.get("name") == name for tool in list_at(body, "tools")):
        return None
    for family, toolset in _toolsets(body):
        config = object_at(object_at(toolset, "configs"), name)
        if name in MEMBERS[family] and config.get("enabled", name not in OPT_IN_MEMBERS):
            return family
    return None


def declarations(request: Request) -> Iterator[str]:
    """Yield what is wrong with the request's declarations."""
    tools = list_at(request.body, "tools")
    for tool in tools:
        yield from _single_tool(tool, request)
    toolsets = _toolsets(request.body)
    families = [family for family, _ in toolsets]
    yield from common.unique("the toolset", families)
    for family, toolset in toolsets:
        where = f"the {family} toolset"
        yield from common.known_fields(where, toolset, ("type", "configs", "cache_control", "allowed_callers"))
        yield from common.known_fields(f"{where}'s configs", object_at(toolset, "configs"), MEMBERS[family])
        if any(tool.get("name") == family for tool in tools):
            yield f"{where} cannot be declared beside a tool named {family}"


def results(blocks: list[JSON]) -> Iterator[str]:
    """Yield what is wrong with the results of toolsets' calls, among all the blocks of a history."""
    calls = {block["id"]: block for block in blocks if block["type"] == "tool_use"}
    for result in blocks:
        if result["type"] != "tool_result" or result["tool_use_id"] not in calls:
            continue
        call = calls[result["tool_use_id"]]
        if result.get("toolset_name") != call.get("toolset_name"):
            yield f"the result for {call['id']} must have the toolset_name of its tool_use"
        is_about_tabs = call.get("toolset_name") == "browser" and call["name"] in TAB_MEMBERS
        kinds = [part["type"] for part in common.blocks(result.get("content") or None)]
        if is_about_tabs and not result.get("is_error") and kinds != ["browser_state"]:
            yield f"the result for {call['id']} must be one browser_state block"


def _toolsets(body: JSON) -> list[tuple[str, JSON]]:
    """Return each toolset in a request, with its family."""
    toolsets = []
    for tool in list_at(body, "tools"):
        family, is_toolset, _ = str(tool.get("type")).partition("_toolset_")
        if is_toolset and family in MEMBERS:
            toolsets.append((family, tool))
    return toolsets


def _single_tool(tool: JSON, request: Request) -> Iterator[str]:
    kind = str(tool.get("type"))
    for pattern, name in NAMES.items():
        if re.fullmatch(pattern, kind):
            yield from common.one_of(f"the name of {kind}", tool.get("name"), (name,))
    betas = request.headers.get("anthropic-beta", "")
    for pattern, beta in BETAS.items():
        if re.fullmatch(pattern, kind) and request.headers and beta not in betas:
            yield f"the tool {kind} needs the header anthropic-beta: {beta}"
