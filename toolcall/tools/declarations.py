"""The names in a provider's declaration of a tool, such as `{"type": "shell"}`."""

from .._internal.json import JSON

# The tool through which a provider asks whether it may call an MCP server.
MCP_APPROVAL = "mcp_approval"


def kind_of(declaration: JSON) -> str:
    """Return a declaration's type. Gemini's and Bedrock's have no `type`, and their first key stands for it."""
    first_key = next(iter(declaration), "")
    return str(declaration.get("type") or first_key)


def name_of(declaration: JSON) -> str:
    """Return the name that a declaration goes by: its own, or else its type."""
    match declaration:
        # Chat Completions nests a custom tool's fields.
        case {"name": str(name)} | {"custom": {"name": str(name)}}:
            return name
    return kind_of(declaration)


def names_in(declaration: JSON) -> list[str]:
    """Return the names of the tools that a declaration describes: those of a namespace's members, or else its own."""
    match declaration:
        case {"type": "namespace", "tools": [*members]}:
            return [name_of(member) for member in members if isinstance(member, dict)]
        case {"type": "mcp"}:
            return [MCP_APPROVAL]
    return [name_of(declaration)]
