"""The pieces of a request that other wires build as Chat Completions does."""

from toolcall._internal.json import JSON, dumps, omit
from toolcall.messages.content import Block
from toolcall.wire import WireTool


def joined_text(blocks: list[Block]) -> str:
    """Return the text of separate blocks, for a wire that takes one string."""
    return "\n\n".join([block["text"] for block in blocks])


def is_all_text(blocks: list[Block]) -> bool:
    """Return whether `blocks` hold no attachment."""
    return all(block["type"] == "text" for block in blocks)


def chat_call(block: Block) -> JSON:
    """Return a call in the form that Chat Completions, Mistral and Cohere share."""
    function = {"name": block["name"], "arguments": dumps(block["args"])}
    return {"id": block["id"], "type": "function", "function": function, **omit(block.get("native", {}), "type")}


def result_text(result: Block) -> str:
    """Return a tool result as text, for a wire that has no flag for errors."""
    text = joined_text(result["content"])
    if result["is_error"] and not text.startswith("Error"):
        return f"Error: {text}"
    return text


def json_schema_format(output: WireTool) -> JSON:
    """Return the name, schema and strictness of an answer."""
    return {**output.function("schema"), "strict": output.strict}
