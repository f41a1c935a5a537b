"""Images and documents in Anthropic's form."""

from toolcall._internal.json import JSON
from toolcall.messages.content import Block


def attachment(block: Block) -> JSON:
    """Return a media block as an image or a document, with any fields that it was imported with."""
    if "base64" in block:
        source = {"type": "base64", "media_type": block["mime_type"], "data": block["base64"]}
    elif "url" in block:
        source = {"type": "url", "url": block["url"]}
    else:
        source = {"type": "file", "file_id": block["file_id"]}
    kind = "image" if block["mime_type"].startswith("image/") else "document"
    return {"type": kind, "source": source, **block.get("native", {})}
