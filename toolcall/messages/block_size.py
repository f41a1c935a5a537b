"""Estimates how much of a model's context a block takes, in the unit of `text_size`."""

import base64

from .._internal.json import dumps
from .blocks import Block, is_media, is_text
from .content import CHARSET, Content, as_blocks
from .file_types import TEXTUAL
from .text_size import SIZE_OF_TOKEN, text_size
from .trim import TOKENS_PER_ATTACHMENT

# A guess for PDFs and the like, which cost by the page and whose pages vary a great deal.
_BASE64_LENGTH_PER_TOKEN = 128


def content_size(content: Content) -> int:
    """Return the size of all the blocks in `content`."""
    return sum(map(block_size, as_blocks(content)))


def block_size(block: Block) -> int:
    """Return the size of a block. A text file counts as its text, and a large document as more than a small one."""
    text = readable_text(block)
    if text is not None:
        return text_size(text)

    tokens = TOKENS_PER_ATTACHMENT
    if block["type"] == "file":
        tokens = max(tokens, len(block.get("base64", "")) // _BASE64_LENGTH_PER_TOKEN)
    return tokens * SIZE_OF_TOKEN


def readable_text(block: Block) -> str | None:
    """Return a block written as text, or `None` for a provider's own data or an attachment that is not a text file."""
    if is_text(block):
        return block["text"]
    if not is_media(block):
        is_opaque = "origin" in block or "native" in block
        return None if is_opaque else dumps(block)

    content_type = block.get("mime_type", "")
    mime_type = content_type.partition(";")[0].strip().lower()
    if "base64" not in block or not TEXTUAL.fullmatch(mime_type):
        return None

    declared = CHARSET.search(content_type)
    charset = declared[1] if declared else "utf-8-sig"
    try:
        text = base64.b64decode(block["base64"]).decode(charset, "replace")
    except (ValueError, LookupError):  # The base64 is damaged, or the charset is unknown.
        return None
    label = block.get("filename") or mime_type
    return f"[File: {label}]\n{text}\n"
