"""Finds attachments in a recorded request whose data is not of the type that they were sent with."""

import mimetypes
from collections.abc import Iterator
from typing import Any

from ..messages.file_types import true_mime_type
from .fixture import Exchange


def has_mislabelled_attachment(recorded: Exchange) -> bool:
    """Return whether today's toolcall would correct the type of an attachment in the recorded request."""
    for label, encoded in _attachments(recorded.request):
        kind = label.partition("/")[0]
        if true_mime_type(encoded, label, kind) != label:
            return True
    return False


def _attachments(node: Any) -> Iterator[tuple[str, str]]:
    """Yield the MIME type and the base64 data of each attachment, in any wire's form."""
    match node:
        case {"media_type": str(label), "data": str(encoded)} | {"mimeType": str(label), "data": str(encoded)}:
            yield label, encoded
        case {"format": str(name), "data": str(encoded)} | {"format": str(name), "source": {"bytes": str(encoded)}}:
            mime_type, _ = mimetypes.guess_type(f"file.{name}")
            if mime_type:
                yield mime_type, encoded
        case str() if node.startswith("data:"):
            label, _, encoded = node.removeprefix("data:").partition(";base64,")
            yield label, encoded
        case dict():
            yield from _attachments(list(node.values()))
        case list():
            for item in node:
                yield from _attachments(item)
