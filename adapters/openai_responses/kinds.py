"""The kinds of call that OpenAI Responses leaves to the client, apart from functions, and their declarations."""

from dataclasses import replace

from toolcall._internal.json import JSON
from toolcall.tools.declarations import kind_of, name_of, names_in
from toolcall.wire import ClientTool
from toolcall.wire.wire_toolset import WireToolset

from ..openai_chat.custom_tools import flat_declaration

# The types of their items. A call keeps its type in its `native`; a function's has none.
CUSTOM = "custom_tool_call"
SHELL = "shell_call"
LOCAL_SHELL = "local_shell_call"
PATCH = "apply_patch_call"
COMPUTER = "computer_call"
APPROVAL = "mcp_approval_request"
KINDS = (CUSTOM, SHELL, LOCAL_SHELL, PATCH, COMPUTER, APPROVAL)

# These are refused without their item's id, even where no reasoning needs it.
KINDS_WITH_ID = (LOCAL_SHELL, COMPUTER, APPROVAL)

SAFETY_CHECKS = "pending_safety_checks"


def client_tool(declaration: JSON) -> ClientTool | None:
    """Describe a declaration whose calls the client has to answer."""
    tool = ClientTool(declaration, tuple(names_in(declaration)))
    match kind_of(declaration):
        case "custom":
            return replace(tool, definition=flat_declaration(declaration), free_text=tool.names)
        case "shell" if not is_in_a_container(declaration):
            return replace(tool, hints=("timeout_ms", "max_output_length"))
        case "local_shell":
            warnings = ("working_directory", "user", "env")
            return replace(tool, hints=("timeout_ms",), warnings=warnings, can_be_named=False)
        case "apply_patch":
            return tool
        case "computer" | "computer_use_preview":
            return replace(tool, warnings=(SAFETY_CHECKS,))
        case "namespace":
            free_text = [name_of(member) for member in _members(declaration) if member.get("type") == "custom"]
            return replace(tool, free_text=tuple(free_text), can_be_named=False)
        case "mcp":
            return replace(tool, can_be_named=False)
    return None


def is_in_a_container(shell: JSON) -> bool:
    """Return whether a shell's declaration or call says that the provider runs it."""
    environment = shell.get("environment") or {}
    return environment.get("type") not in (None, "local")


def completed(declaration: JSON, tools: WireToolset) -> JSON:
    """Return a declaration as it is sent. A namespace's function that has no schema gets that of its paired tool."""
    if kind_of(declaration) != "namespace":
        return declaration
    members = []
    for member in _members(declaration):
        name = name_of(member)
        if member.get("type") == "function" and "parameters" not in member and name in tools.tools:
            # Without an explicit `strict`, the server makes optional parameters required.
            members.append({**tools.as_function(name).function(), "strict": False, **member})
        else:
            members.append(member)
    return {**declaration, "tools": members}


def choice_of(name: str, tools: WireToolset) -> JSON:
    """Return the `tool_choice` that forces a tool."""
    if name not in tools.declared:
        return {"type": "function", "name": name}
    kind = kind_of(tools.declared[name].definition)
    if kind == "custom":
        return {"type": "custom", "name": name}
    return {"type": kind}


def namespace_of(name: str, tools: WireToolset) -> str | None:
    """Return the name of the namespace that a tool is declared in, if any."""
    declared = tools.declared.get(name)
    if declared is None or kind_of(declared.definition) != "namespace":
        return None
    return name_of(declared.definition)


def _members(namespace: JSON) -> list[JSON]:
    members = namespace.get("tools")
    if not isinstance(members, list) or not all(isinstance(member, dict) for member in members):
        raise ValueError(
            f'The "tools" of the namespace {name_of(namespace)!r} must be a list of dicts, such as '
            '{"type": "function", "name": "lookup"}. Bind the tools themselves beside it.'
        )
    return members
