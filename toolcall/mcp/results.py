"""Converts the result of an MCP call to a `ToolMessage`."""

import base64
import json

from .._internal.json import JSON, without_none
from ..messages import ToolMessage
from ..messages.content import CHARSET, Block, text_block

# Another kind of file would have the provider refuse every later request of the conversation.
_SENDABLE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf")
_TEXT_TYPES = ("application/json", "application/xml", "application/yaml")


def to_tool_message(result: JSON) -> ToolMessage:
    """Return a message with no call id yet. Structured content, and what a model cannot read, go in its `artifact`."""
    items = [item for item in result["content"] if not _is_blank(item)]
    blocks: list[Block] = []
    attachments = []
    for item in items:
        block = _to_block(item)
        if block is None:
            attachments.append(item)
            block = _placeholder(item)
        _append_block(blocks, block)

    structured = result.get("structuredContent")
    has_text = any(item["type"] == "text" for item in items)
    if structured is not None and not has_text:
        blocks.append(text_block(json.dumps(structured, ensure_ascii=False)))

    artifact = without_none(structured_content=structured, attachments=attachments or None)
    return ToolMessage(
        blocks,
        tool_call_id="",
        status="error" if result.get("isError") else "success",
        artifact=artifact or None,
    )


def _is_blank(item: JSON) -> bool:
    return item["type"] == "text" and not item["text"].strip()


def _placeholder(item: JSON) -> Block:
    source = item.get("resource", item)
    mime_type = source.get("mimeType", "unknown")
    return text_block(f"[An attachment of type {mime_type}, which cannot be shown]")


def _append_block(blocks: list[Block], block: Block) -> None:
    """Append a block, joining it to the last one if both are text."""
    if blocks and blocks[-1]["type"] == "text" and block["type"] == "text":
        blocks[-1]["text"] += f"\n{block['text']}"
    else:
        blocks.append(block)


def _to_block(item: JSON) -> Block | None:
    """Return the block for one item of content, or `None` if a model cannot be sent it."""
    match item:
        case {"type": "text", "text": text}:
            return text_block(text)
        case {"type": "resource", "resource": {"uri": uri, "text": text}}:
            return _resource_block(uri, text)
        case {"type": "resource_link", "uri": uri, "name": name}:
            description = item.get("description", "")
            return text_block(f"[Link to {name}: {uri}] {description}".rstrip())
        case {"data": encoded, "mimeType": content_type} | {"resource": {"blob": encoded, "mimeType": content_type}}:
            try:
                return _binary_block(encoded, content_type, item.get("resource"))
            except (ValueError, LookupError):  # The base64 or the text is damaged, or the charset is unknown.
                return None
    return None


def _binary_block(encoded: str, content_type: str, resource: JSON | None) -> Block | None:
    without_whitespace = "".join(encoded.split())
    data = base64.b64decode(without_whitespace, validate=True)
    content_type = content_type.lower().replace(" ", "").replace("image/jpg", "image/jpeg")
    mime_type = content_type.partition(";")[0]

    is_text = mime_type.startswith("text/") or mime_type in _TEXT_TYPES
    if resource and is_text:
        return _resource_block(resource["uri"], data.decode(_charset(content_type)))
    if not data or mime_type not in _SENDABLE_TYPES:
        return None

    canonical = base64.b64encode(data).decode()
    if mime_type.startswith("image/"):
        return {"type": "image", "base64": canonical, "mime_type": mime_type}
    return {"type": "file", "base64": canonical, "mime_type": mime_type}


def _resource_block(uri: str, text: str) -> Block:
    return text_block(f"[Resource {uri}]\n{text}")


def _charset(content_type: str) -> str:
    if declared := CHARSET.search(content_type):
        return declared[1]
    return "utf-8-sig"
