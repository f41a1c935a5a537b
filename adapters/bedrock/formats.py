"""The pieces of Converse that a request and a stored conversation share."""

import mimetypes
import re

from toolcall._internal.json import JSON
from toolcall.messages.content import Block

from ..facts import amazon

# The key in the `native` of imported text that a guardrail checks. It holds the text's other fields.
GUARDED = "guardContent"


def text_content(block: Block) -> JSON:
    """Return a text block in Bedrock's form."""
    guard = block.get("native", {}).get(GUARDED)
    if guard is None:
        return {"text": block["text"]}
    return {"guardContent": {"text": {**guard, "text": block["text"]}}}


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
