"""Content blocks, and the other libraries' spellings of them."""

import base64
import mimetypes
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote_to_bytes, urlsplit

from .._internal.json import JSON, omit, without_none

Block = JSON
Content = str | list[Block]
MEDIA = ("image", "file", "audio", "video")
CHARSET = re.compile(r'(?i);\s*charset="?([\w.:-]+)"?')


def normalize(content: str | Iterable[str | Block] | None) -> Content:
    """Content in our own blocks, or a string if it is one plain text."""
    if content is None or isinstance(content, str):
        return content or ""
    if not isinstance(content, list | tuple):
        raise TypeError(f"Message content must be a string or a list of blocks, not {type(content).__name__}.")
    blocks = [_block(block) for block in content]
    if len(blocks) == 1 and blocks[0].keys() == {"type", "text"} and blocks[0]["type"] == "text":
        return str(blocks[0]["text"])
    return blocks or ""


def text_of(content: Content) -> str:
    """All the visible text in `content`."""
    return content if isinstance(content, str) else "".join(b["text"] for b in content if b["type"] == "text")


def text_block(text: str) -> Block:
    """A block of plain text."""
    return {"type": "text", "text": text}


def as_url(block: Block) -> str:
    """A media block's URL, or its data as a `data:` URL."""
    return block.get("url") or f"data:{block['mime_type']};base64,{block['base64']}"


def _block(block: Any) -> Block:
    match block:
        case str():
            return text_block(block)
        case {"type": "text", "text": str()}:
            return dict(block)
        case {"type": "input_text" | "output_text", "text": str(text)}:
            return text_block(text)
        case {"type": "image_url" | "input_image", "image_url": str(url)}:
            return _media({"type": "image", "url": url, **without_none(detail=block.get("detail"))})
        case {"type": "input_image", "file_id": str(file_id)}:
            return _media({"type": "image", "file_id": file_id})
        case {"type": "image_url", "image_url": {"url": str()} as image}:
            return _media({"type": "image", **image})
        case {"type": "input_audio", "input_audio": {"data": data, "format": extension}}:
            return _media({"type": "audio", "base64": data, "mime_type": f"audio/{extension}"})
        case {"type": "file", "file": dict(file)}:
            return _block({**file, "type": "input_file"})
        case {"type": "input_file"}:
            url = block.get("file_data") or block.get("file_url")
            return _media(
                without_none(type="file", url=url, filename=block.get("filename"), file_id=block.get("file_id"))
            )
        case {"type": "image" | "document" as kind, "source": dict(source)}:
            data = str(source.get("data", "")).encode() if source.get("type") == "text" else source.get("data")
            fields = without_none(base64=data, url=source.get("url"), mime_type=source.get("media_type"))
            fields |= without_none(file_id=source.get("file_id"))
            return _media({**omit(block, "source"), **fields, "type": "image" if kind == "image" else "file"})
        case {"type": str(kind)} if kind in MEDIA:
            return _media({**omit(block, "data", "source_type"), **without_none(base64=block.get("data"))})
        case {"type": str(kind)} if kind not in ("text", "image_url") and isinstance(block.get("reasoning", ""), str):
            return dict(block)
    raise ValueError(f'A content block looks like {{"type": "text", "text": "..."}}; got {block!r:.200}.')


def _media(block: Block) -> Block:
    block = without_none(**block)
    for key in ("url", "base64", "mime_type", "filename", "file_id"):
        if not isinstance(block.get(key, ""), str | bytes if key == "base64" else str):
            raise ValueError(f"The {key!r} of a block must be a string, not {block[key]!r:.80}.")
    url = block.get("url", "")
    if url.startswith("data:"):
        header, _, data = block.pop("url")[5:].partition(",")
        block["base64"] = data if header.endswith(";base64") else unquote_to_bytes(data)
        block["mime_type"] = header.partition(";")[0] or "text/plain"
        if charset := CHARSET.search(header):
            block["mime_type"] += charset[0]
    if isinstance(block.get("base64"), bytes):
        block["base64"] = base64.b64encode(block["base64"]).decode()
    if "mime_type" not in block and (guess := mimetypes.guess_type(block.get("filename") or urlsplit(url).path)[0]):
        block["mime_type"] = guess
    if not (block.get("url") or block.get("file_id") or ("base64" in block and block.get("mime_type"))):
        raise ValueError(f'A block of type {block["type"]!r} needs "url", "file_id", or "base64" with "mime_type".')
    return block
