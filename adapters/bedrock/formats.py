"""The pieces of Converse that a request and a stored conversation share."""

import mimetypes
import re

from toolcall.messages.content import Block

from ..facts import amazon


def document_name(filename: str, number: int) -> str:
    """Return a name made of letters, digits and single spaces, since most punctuation is refused."""
    words = re.findall(r"[A-Za-z0-9]+", filename[:100])
    return " ".join([*words, str(number)])


def document_format(mime_type: str) -> str:
    """Return Bedrock's name for a type of document."""
    if mime_type in amazon.DOCUMENT_FORMATS:
        return amazon.DOCUMENT_FORMATS[mime_type]
    extension = mimetypes.guess_extension(mime_type) or ""
    return extension.removeprefix(".")


def is_run_by_provider(call: Block) -> bool:
    """Return whether an imported call was the provider's to run. Its `native` has the type of its `result` too."""
    return bool(call.get("native", {}).get("type") == "server_tool_use")
