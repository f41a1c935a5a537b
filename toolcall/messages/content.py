"""A message's content, and its conversion from the formats of other libraries."""

import base64
import mimetypes
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote_to_bytes, urlsplit

from .._internal.json import JSON, omit, without_none
from .blocks import MEDIA, Block, BlockLike, is_text, text_block
from .file_types import true_mime_type

__all__ = ["CHARSET", "MEDIA", "Block", "Content", "as_blocks", "as_url", "normalize", "text_block", "text_of"]

Content = str | list[Block]

CHARSET = re.compile(r'(?i);\s*charset="?([\w.:-]+)"?')


def normalize(content: str | Iterable[str | BlockLike] | None) -> Content:
    """Return `content` as this library's blocks, or as a string if it is one plain text."""
    if isinstance(content, str):
        return content or ""
    if content is None:
        return ""
    if not isinstance(content, list | tuple):
        raise TypeError(f"Message content must be a string or a list of blocks, not {type(content).__name__}.")

    blocks = [_convert_block(block) for block in content]
    if not blocks:
        return ""
    if len(blocks) == 1 and _is_plain_text(blocks[0]):
        return str(blocks[0]["text"])
    return blocks


def as_blocks(content: Content) -> list[Block]:
    """Return `content` as a list of blocks, which is empty for an empty string."""
    if not isinstance(content, str):
        return content
    if not content:
        return []
    return [text_block(content)]


def text_of(content: Content) -> str:
    """Return all the visible text in `content`."""
    if isinstance(content, str):
        return content
    return "".join(block["text"] for block in content if is_text(block))


def as_url(block: BlockLike) -> str:
    """Return a media block's URL, or its data as a `data:` URL."""
    url: str | None = block.get("url")
    if url:
        return url
    return f"data:{block['mime_type']};base64,{block['base64']}"


def _is_plain_text(block: Block) -> bool:
    return block.keys() == {"type", "text"} and is_text(block)


def _convert_block(block: Any) -> Block:
    match block:
        case str():
            return text_block(block)
        case {"type": "text", "text": str()}:
            return dict(block)

        # OpenAI's formats.
        case {"type": "input_text" | "output_text", "text": str(text)}:
            return text_block(text)
        case {"type": "image_url" | "input_image", "image_url": str(url)}:
            return _media_block({"type": "image", "url": url, "detail": block.get("detail")})
        case {"type": "input_image", "file_id": str(file_id)}:
            return _media_block({"type": "image", "file_id": file_id})
        case {"type": "image_url", "image_url": {"url": str()} as image}:
            return _media_block({"type": "image", **image})
        case {"type": "input_audio", "input_audio": {"data": data, "format": extension}}:
            return _media_block({"type": "audio", "base64": data, "mime_type": f"audio/{extension}"})
        case {"type": "file", "file": dict(file)}:
            return _from_openai_file(file)
        case {"type": "input_file"}:
            return _from_openai_file(block)

        # Anthropic's formats.
        case {"type": "image", "source": dict()}:
            return _from_anthropic_media(block, "image")
        case {"type": "document", "source": dict()}:
            return _from_anthropic_media(block, "file")

        # This library's format, and LangChain's, which may say `data` for `base64`.
        case {"type": str(kind)} if kind in MEDIA:
            fields = omit(block, "data", "source_type")
            fields |= without_none(base64=block.get("data"))
            return _media_block(fields)

        case {"type": str()} if _is_kept_unchanged(block):
            return dict(block)
    raise ValueError(f'A content block looks like {{"type": "text", "text": "..."}}; got {block!r:.200}.')


def _is_kept_unchanged(block: BlockLike) -> bool:
    """Return whether a block that needs no conversion is acceptable, and not a malformed one of a known kind."""
    if block["type"] in ("text", "image_url"):
        return False
    return isinstance(block.get("reasoning", ""), str)


def _from_openai_file(file: BlockLike) -> Block:
    fields = {
        "type": "file",
        "url": file.get("file_data") or file.get("file_url"),
        "filename": file.get("filename"),
        "file_id": file.get("file_id"),
    }
    return _media_block(fields)


def _from_anthropic_media(block: JSON, kind: str) -> Block:
    source = block["source"]
    data = source.get("data")
    if source.get("type") == "text":
        data = str(source.get("data", "")).encode()

    fields = omit(block, "source")
    fields |= without_none(
        base64=data,
        url=source.get("url"),
        mime_type=source.get("media_type"),
        file_id=source.get("file_id"),
    )
    fields["type"] = kind
    return _media_block(fields)


def _media_block(fields: JSON) -> Block:
    """Build a valid `MediaBlock` from a caller's fields. Those that are `None` are left out."""
    block = without_none(**fields)
    _check_field_types(block)

    url = block.get("url", "")
    if url.startswith("data:"):
        del block["url"]
        block |= _parse_data_url(url)

    if isinstance(block.get("base64"), bytes):
        block["base64"] = base64.b64encode(block["base64"]).decode()

    if "mime_type" not in block:
        name = block.get("filename") or urlsplit(url).path
        guessed_type, _ = mimetypes.guess_type(name)
        if not guessed_type and "base64" in block:
            guessed_type = true_mime_type(block["base64"], "", block["type"])
        if guessed_type:
            block["mime_type"] = guessed_type

    has_reference = block.get("url") or block.get("file_id")
    has_data = "base64" in block and block.get("mime_type")
    if not has_reference and not has_data:
        raise ValueError(f'A block of type {block["type"]!r} needs "url", "file_id", or "base64" with "mime_type".')
    return block


def _check_field_types(block: Block) -> None:
    for key in ("url", "base64", "mime_type", "filename", "file_id"):
        value = block.get(key, "")
        is_raw_data = key == "base64" and isinstance(value, bytes)
        if not isinstance(value, str) and not is_raw_data:
            raise ValueError(f"The {key!r} of a block must be a string, not {value!r:.80}.")


def _parse_data_url(url: str) -> JSON:
    """Return the `base64` and `mime_type` fields of a `data:` URL. Data that is not yet base64 comes as bytes."""
    header, _, payload = url.removeprefix("data:").partition(",")

    mime_type = header.partition(";")[0] or "text/plain"
    charset = CHARSET.search(header)
    if charset:
        mime_type += charset[0]

    if header.endswith(";base64"):
        return {"base64": payload, "mime_type": mime_type}
    return {"base64": unquote_to_bytes(payload), "mime_type": mime_type}
