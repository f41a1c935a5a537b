"""OpenAI's custom tools, whose input is free text. Chat Completions nests the fields that Responses keeps flat."""

from toolcall._internal.json import JSON
from toolcall.messages.content import Block
from toolcall.wire.client_tools import free_text_in

# The `native` of a custom tool's call on Chat Completions.
CUSTOM_CALL = {"type": "custom"}


def flat_declaration(declaration: JSON) -> JSON:
    """Return either wire's declaration as Responses takes it."""
    if not isinstance(declaration.get("custom"), dict):
        return declaration
    flat = {"type": "custom", **declaration["custom"]}
    match flat.get("format"):
        case {"type": "grammar", "grammar": dict(grammar)}:
            flat["format"] = {"type": "grammar", **grammar}
    return flat


def nested_declaration(declaration: JSON) -> JSON:
    """Return either wire's declaration as Chat Completions takes it, without the fields that only Responses has."""
    flat = flat_declaration(declaration)
    custom = {key: flat[key] for key in ("name", "description", "format") if key in flat}
    match custom.get("format"):
        case {"type": "grammar", **grammar} if "grammar" not in grammar:
            custom["format"] = {"type": "grammar", "grammar": grammar}
    return {"type": "custom", "custom": custom}


def custom_call(block: Block) -> JSON | None:
    """Return an earlier call as a custom tool's, or `None` if it was not one or no longer fits that form."""
    text = free_text_in(block["args"])
    if block.get("native") != CUSTOM_CALL or text is None:
        return None
    return {"id": block["id"], "type": "custom", "custom": {"name": block["name"], "input": text}}
