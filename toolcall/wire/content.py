"""Fits the content of a message to what one provider accepts."""

import base64
import re
from collections.abc import Container

from .._internal.json import dumps, omit
from ..messages import BaseMessage
from ..messages.content import CHARSET, MEDIA, Block, text_block
from ..messages.file_types import TEXTUAL, true_mime_type
from .adjustments import Adjustments
from .imported import record_of
from .profile import NOTHING, Profile, common_facts

BLANK_TEXT = "Blank text is left out."
REASONING_TYPES = ("reasoning", "thinking", "redacted_thinking")
_ASSUMED_MIME_TYPES = {"image": "image/jpeg", "file": "application/pdf", "audio": "audio/mpeg", "video": "video/mp4"}


def fit_content(
    message: BaseMessage, profile: Profile, notes: Adjustments, origins: Container[str] = ()
) -> list[Block]:
    """Return a message's content as blocks that the provider accepts.

    They are text and media, and the opaque data of a message that was imported from one of `origins`.
    """
    if isinstance(message.content, str):
        if message.content.strip():
            return [{"type": "text", "text": message.content}]
        if message.content:
            notes.note("blank_text", BLANK_TEXT)
        return []

    imported_from = record_of(message).get("origin")
    blocks = []
    for block in message.content:
        kind = block["type"]
        is_imported = imported_from is not None and "native" in block
        keeps_native = is_imported and imported_from in origins
        if is_imported and not keeps_native:
            notes.note("foreign_data", f"Opaque input that was imported from {imported_from} is left out.", lossy=True)

        if kind == "native" and keeps_native:
            blocks.append(block)
        elif kind == "native" and is_imported:
            if message.type == "tool":  # Or the result would pass for an empty one.
                blocks.append(text_block("[Part of this result could not be included.]"))
        elif kind in MEDIA:
            labelled = _with_true_type(block if keeps_native else omit(block, "native", "origin"), notes)
            blocks.append(_fit_attachment(labelled, profile, notes))
        elif kind == "text" and block["text"].strip():
            blocks.append(block if keeps_native else omit(block, "native", "origin"))
        elif kind == "text":
            notes.note("blank_text", BLANK_TEXT)
        elif "origin" in block or kind in REASONING_TYPES:
            notes.note("foreign_data", "Opaque data outside an assistant's turn is left out.")
        else:
            notes.note("content", f"A {kind!r} block is sent as JSON text.")
            blocks.append(text_block(dumps(block)))
    return blocks


def mime_type_of(block: Block) -> str:
    """Return a media block's MIME type, in lower case and without parameters."""
    declared = block.get("mime_type") or _ASSUMED_MIME_TYPES[block["type"]]
    mime_type = str(declared).partition(";")[0].lower()
    if mime_type == "image/jpg":
        return "image/jpeg"
    return mime_type


def _with_true_type(block: Block, notes: Adjustments) -> Block:
    """Return the attachment with the MIME type that its data has, since providers refuse one that is mislabelled."""
    if "base64" not in block:
        return block
    label = mime_type_of(block)
    mime_type = true_mime_type(block["base64"], label, block["type"])
    if mime_type == label:
        return block
    notes.note("media", f"An attachment labelled {label} holds {mime_type}, and is treated as that.")
    return {**block, "mime_type": mime_type}


def _fit_attachment(block: Block, profile: Profile, notes: Adjustments) -> Block:
    """Return the attachment if the provider accepts it, or else text in its place."""
    mime_type = mime_type_of(block)
    label = block.get("filename") or block.get("url") or mime_type
    if re.fullmatch(profile.media, mime_type):
        if _accepts_source(block, mime_type, profile):
            return {**block, "mime_type": mime_type}
    elif "base64" in block and TEXTUAL.fullmatch(mime_type):
        text = _decode_file(block, label, notes)
        return text_block(f"[File: {label}]\n{text}")

    condition = "" if "base64" in block else " unless it is given as base64"
    notes.note("media", f"This model cannot take the {block['type']} {mime_type}{condition}.", lossy=True)
    if "url" in block and block["url"] != label:
        label = f"{label}, at {block['url']}"
    return text_block(f"[An attachment ({label}) could not be included.]")


def _accepts_source(block: Block, mime_type: str, profile: Profile) -> bool:
    if "url" in block:
        return bool(re.fullmatch(profile.media_urls, mime_type))
    if "file_id" in block:
        file_ids = common_facts(profile).get("file_ids", NOTHING)
        return bool(re.fullmatch(file_ids, block["file_id"]))
    return True


def _decode_file(file: Block, label: str, notes: Adjustments) -> str:
    data = base64.b64decode(file["base64"])
    declared = CHARSET.search(file.get("mime_type", ""))
    charset = declared[1] if declared else "UTF-8"
    notes.note("media", f"The file {label} is sent as text.")
    try:
        return data.decode(charset).removeprefix("\ufeff")
    except (LookupError, UnicodeError):
        advice = 'Name its encoding, as in "text/csv; charset=cp1252".'
        notes.note("media", f"The file {label} cannot all be read as {charset}. {advice}", lossy=True)
        return data.decode("utf-8-sig", "replace")
