"""Media in Gemini's form."""

from toolcall._internal.json import JSON
from toolcall.messages.content import Block


def attachment(block: Block) -> JSON:
    """Return a media block as a part, with any fields that it was imported with."""
    fields = block.get("native", {})
    if "base64" in block:
        return {"inlineData": {"mimeType": block["mime_type"], "data": block["base64"]}, **fields}
    return {"fileData": {"mimeType": block["mime_type"], "fileUri": block["url"]}, **fields}
