"""Builds the content of a user's message or of a result."""

from toolcall._internal.json import JSON
from toolcall.messages.content import Block, as_url

from ..openai_chat.formats import is_all_text, joined_text


def input_content(blocks: list[Block]) -> str | list[JSON]:
    """Return text as a string, and anything else as a list of parts."""
    if is_all_text(blocks):
        return joined_text(blocks)
    return [content_part(block) for block in blocks]


def is_image(block: Block) -> bool:
    """Return whether a block is an image."""
    return bool(block["type"] != "text" and block.get("mime_type", "").startswith("image/"))


def image_source(block: Block) -> JSON:
    """Return the field that holds an image or names its file."""
    if "file_id" in block:
        return {"file_id": block["file_id"]}
    return {"image_url": as_url(block)}


def content_part(block: Block) -> JSON:
    """Return the part for text, an attachment or an imported opaque block."""
    if block["type"] == "native":
        return dict(block["native"])
    if block["type"] == "text":
        return {"type": "input_text", "text": block["text"]}
    if is_image(block):
        return {"type": "input_image", **image_source(block), "detail": block.get("detail", "auto")}
    if "base64" in block:
        return {"type": "input_file", "filename": block.get("filename", "file.pdf"), "file_data": as_url(block)}
    if "file_id" in block:
        return {"type": "input_file", "file_id": block["file_id"]}
    return {"type": "input_file", "file_url": block["url"]}
