"""Replacing values in every part of a message."""

import base64
import copy
import json
import re
from collections.abc import Container
from typing import Any

from toolcall import AIMessage, BaseMessage, HumanMessage, ToolMessage
from toolcall._internal.json import omit
from toolcall.messages import InvalidToolCall, ToolCall
from toolcall.messages.blocks import MEDIA, Block, text_block
from toolcall.messages.citations import CITATIONS
from toolcall.messages.content import Content
from toolcall.messages.types import all_calls
from toolcall.wire.imported import without_stale_layout

from ...hooks.texts import Skip, rewrite, with_classes_of
from .citations import moved_citations
from .streams import JsonStream
from .text import Scrubber

_TEXT_MIME_TYPE = re.compile(r"text/|application/([^;]*\+)?(json|xml|yaml)", re.IGNORECASE)
_KNOWN_BLOCK_TYPES = (*MEDIA, "text", "reasoning", "thinking", "tool_call", "native")

# The keys of ids, signatures and the like, in which a match could only be chance.
_NON_CONTENT_KEYS = {
    "adjustments",
    "base64",
    "cache_control",
    "call_id",
    "encrypted_content",
    "encrypted_index",
    "file_id",
    "id",
    "mime_type",
    "model",
    "model_name",
    "origin",
    "provider",
    "redactedContent",
    "signature",
    "thoughtSignature",
    "thought_signature",
    "tool_use_id",
    "type",
}

_PAUSE_STRUCTURE = {"tool_call_id", "review_configs"}


class MessageScrubber:
    """Applies a `Scrubber` to a whole message."""

    def __init__(self, scrubber: Scrubber) -> None:
        self._scrubber = scrubber

    def scrub_pause(self, value: Any) -> Any:
        """Return a question or an answer with its values replaced, and its ids and classes as they were."""
        return with_classes_of(value, self._scrub_value(value, _PAUSE_STRUCTURE))

    def scrub(self, value: Any) -> Any:
        """Return a message, or any other value, with what the scrubber finds in it replaced."""
        if isinstance(value, BaseMessage):
            return self._scrub_message(value)
        return self._scrub_value(value)

    def _scrub_message(self, message: BaseMessage) -> BaseMessage:
        scrubbed = copy.copy(message)
        scrubbed.content = self._scrub_content(message.content)
        scrubbed.additional_kwargs = self._scrub_value(message.additional_kwargs)

        if isinstance(scrubbed, HumanMessage):
            scrubbed.name = self._scrub_value(scrubbed.name)
        if isinstance(scrubbed, ToolMessage):
            scrubbed.artifact = self._scrub_value(scrubbed.artifact)
        if isinstance(scrubbed, AIMessage) and isinstance(message, AIMessage):
            scrubbed.tool_calls = [self._scrub_call(call) for call in message.tool_calls]
            scrubbed.invalid_tool_calls = [self._scrub_invalid_call(call) for call in message.invalid_tool_calls]
            scrubbed.response_metadata = self._scrub_value(message.response_metadata, _NON_CONTENT_KEYS)
            if any("start" in citation for citation in message.citations):
                citations = moved_citations(message, scrubbed, self._scrubber)
                scrubbed.response_metadata = {**scrubbed.response_metadata, CITATIONS: citations}
            if _changes_signed_data(message, scrubbed):
                _drop_provider_data(scrubbed)
        return without_stale_layout(scrubbed)

    def _scrub_value(self, value: Any, skip_keys: Container[str] = ()) -> Any:
        return rewrite(value, self._scrub_text, Skip(skip_keys))

    def _scrub_text(self, text: str) -> str:
        if _is_json(text):
            return self._scrub_json(text)
        return self._scrubber.scrub(text)

    def _scrub_json(self, text: str) -> str:
        """Scrub JSON with its escapes decoded, since they can hide a value or look like a part of one."""
        if "\\" not in text and not self._scrubber.find(text):
            return text

        count_before = self._scrubber.replaced_count
        scrubbed = JsonStream(self._scrubber).feed(text, last=True)
        if self._scrubber.replaced_count == count_before:
            # The stream writes escapes in its own way, and clean JSON should stay as it was written.
            scrubbed = text
        # This finds a value that is not within one string or number.
        return self._scrubber.scrub(scrubbed)

    def _scrub_call(self, call: ToolCall) -> ToolCall:
        return {**call, "args": self._scrub_value(call["args"])}

    def _scrub_invalid_call(self, call: InvalidToolCall) -> InvalidToolCall:
        args = self._scrub_json(call["args"])
        error = self._scrub_text(call["error"])
        return {**call, "args": args, "error": error}

    def _scrub_content(self, content: Content) -> Content:
        if isinstance(content, str):
            return self._scrub_text(content)
        blocks = [self._scrub_block(block) for block in content]
        self._scrub_across_blocks(blocks, "text")
        self._scrub_across_blocks(blocks, "reasoning")
        return blocks

    def _scrub_across_blocks(self, blocks: list[Block], kind: str) -> None:
        """If a value is split over blocks of one kind, put all their text, scrubbed, in the first of them."""
        indexes = [index for index, block in enumerate(blocks) if block["type"] == kind and kind in block]
        if len(indexes) < 2:
            return
        joined = "".join(blocks[index][kind] for index in indexes)
        scrubbed = self._scrub_text(joined)
        if scrubbed == joined:
            return

        first, *others = indexes
        blocks[first] = {**blocks[first], kind: scrubbed}
        for index in others:
            blocks[index] = {**blocks[index], kind: ""}

    def _scrub_block(self, block: Block) -> Block:
        kind = block["type"]
        if kind in MEDIA and "url" in block:
            url = self._scrub_text(block["url"])
            if url != block["url"]:
                # The changed URL could not be fetched.
                return text_block(f"[{kind}: {url}]")

        if kind in MEDIA and "base64" in block and _TEXT_MIME_TYPE.match(block["mime_type"]):
            block = self._scrub_text_file(block)

        skip_keys = _NON_CONTENT_KEYS if kind in _KNOWN_BLOCK_TYPES else {"type"}
        scrubbed: Block = self._scrub_value(block, skip_keys)
        return scrubbed

    def _scrub_text_file(self, block: Block) -> Block:
        text = base64.b64decode(block["base64"]).decode("utf-8-sig", "replace")
        scrubbed = self._scrub_text(text)
        if scrubbed == text:
            return block
        return {**block, "base64": base64.b64encode(scrubbed.encode()).decode()}


def _is_json(text: str) -> bool:
    """Return whether `text` is a JSON object, array or string."""
    if not text.lstrip().startswith(("{", "[", '"')):
        return False
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _changes_signed_data(original: AIMessage, scrubbed: AIMessage) -> bool:
    """Return whether a block that holds a provider's opaque data has changed, or the call that it stands for."""
    if isinstance(original.content, str):
        return False

    changed_call_ids = set()
    for old_call, new_call in zip(all_calls(original), all_calls(scrubbed), strict=True):
        if old_call["args"] != new_call["args"]:
            changed_call_ids.add(old_call["id"])

    for old_block, new_block in zip(original.content, scrubbed.content, strict=True):
        is_signed = "native" in old_block or "signature" in old_block
        if is_signed and (old_block != new_block or old_block.get("id") in changed_call_ids):
            return True
    return False


def _drop_provider_data(reply: AIMessage) -> None:
    """Remove all of a provider's opaque data, since its parts refer to each other.

    The reply is then sent like one from another provider.
    """
    blocks = []
    for block in reply.content:
        if isinstance(block, dict) and block["type"] != "native":
            blocks.append(omit(block, "native", "origin", "signature"))
    reply.content = blocks or ""
    reply.response_metadata = omit(reply.response_metadata, "origin")
