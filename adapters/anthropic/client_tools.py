"""The tools that Anthropic defines and the client runs: bash, the editor, memory, a computer and a browser.

Most are called like any function. A toolset has a tool for each action, whose calls and results name the toolset.
"""

import re

from toolcall._internal.json import JSON
from toolcall.messages.content import Block
from toolcall.tools.actions import actions_of, claude_toolset
from toolcall.tools.declarations import kind_of, name_of
from toolcall.wire import ClientTool, Prompt
from toolcall.wire.result_forms import find_json, is_browser_state
from toolcall.wire.toolset import Toolset

_SINGLE_TOOLS = r"(bash|text_editor|memory|computer|wait)_\d{8}"
_BETAS = {
    "bash_20241022": "computer-use-2024-10-22",
    "text_editor_20241022": "computer-use-2024-10-22",
    "computer_20241022": "computer-use-2024-10-22",
    "computer_20250124": "computer-use-2025-01-24",
    "computer_20251124": "computer-use-2025-11-24",
}
# The browser's actions whose whole result is a `browser_state` block.
_TAB_ACTIONS = ("list_tabs", "new_tab", "switch_tab", "close_tab")


def read_declaration(declaration: JSON) -> ClientTool | None:
    """Describe a declaration, if the client has to run its calls."""
    if claude_toolset(declaration):
        return ClientTool(declaration, actions_of(declaration), can_be_named=False, in_order=True)
    kind = kind_of(declaration)
    if re.fullmatch(_SINGLE_TOOLS, kind):
        return ClientTool(declaration, (name_of(declaration),), in_order=kind.startswith("computer"))
    return None


def betas_for(prompt: Prompt) -> list[str]:
    """Return the betas that the request's tools need."""
    kinds = [kind_of(declaration) for declaration in prompt.tools.provider_tools]
    return [_BETAS[kind] for kind in kinds if kind in _BETAS]


def is_taken_for_another_tool(name: str, toolset_name: str, tools: Toolset) -> bool:
    """Return whether a toolset's call would run a tool of the same name that is not paired with that toolset."""
    if name not in tools.tools:
        return False
    declared = tools.declared.get(name)
    return declared is None or claude_toolset(declared.definition) != toolset_name


def call_fields(call: Block, prompt: Prompt) -> JSON:
    """Return what an earlier call has besides its id, name and input."""
    fields = dict(call.get("native", {}))
    if "toolset_name" in fields and not _is_sent(fields["toolset_name"], prompt):
        del fields["toolset_name"]
        prompt.notes.note("provider_tool", "The calls of a toolset that is not bound now are sent as function calls.")
    return fields


def toolset_result(result: JSON, call: Block, prompt: Prompt) -> JSON:
    """Return `result` as it has to be if `call` is a toolset's."""
    toolset_name = call_fields(call, prompt).get("toolset_name")
    if toolset_name is None:
        return result
    result = {**result, "toolset_name": toolset_name}
    if call["name"] in _TAB_ACTIONS and not result.get("is_error"):
        states = [state for block in result["content"] if (state := _browser_state(block))]
        result["content"] = states or result["content"]
    return result


def _is_sent(toolset_name: str, prompt: Prompt) -> bool:
    kinds = [kind_of(declaration) for declaration in prompt.tools.provider_tools]
    return any(kind.startswith(f"{toolset_name}_toolset_") for kind in kinds)


def _browser_state(block: JSON) -> JSON | None:
    """Return the `browser_state` block that a tool returned, if it did."""
    found = find_json(block.get("text", ""), is_browser_state)
    return None if found is None else found.value
