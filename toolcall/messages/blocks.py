"""The kinds of content block.

A message holds its blocks as plain dicts, typed `Block`, because it keeps kinds and keys that only a provider knows.
The `TypedDict`s describe the kinds that this library knows. Build one with `as_block`, and narrow a `Block` to one
with `is_text`, `is_media` or `is_reasoning`, so that a type checker sees a wrong key.
"""

from collections.abc import Mapping
from typing import Any, Literal, NotRequired, TypedDict, TypeGuard, cast

from .._internal.json import JSON

MediaKind = Literal["image", "file", "audio", "video"]
MEDIA: tuple[MediaKind, ...] = ("image", "file", "audio", "video")


class ProviderData(TypedDict, total=False):
    """What any block of a reply may carry. `native` is opaque, and is sent back only to the `origin` that made it."""

    origin: str
    native: JSON


class TextBlock(ProviderData):
    """Visible text."""

    type: Literal["text"]
    text: str


class MediaBlock(TypedDict):
    """An image, file, audio clip or video. It has a `url`, a `file_id`, or `base64` with a `mime_type`."""

    type: MediaKind
    url: NotRequired[str]
    file_id: NotRequired[str]
    base64: NotRequired[str]
    mime_type: NotRequired[str]
    filename: NotRequired[str]
    detail: NotRequired[str]


class ReasoningBlock(ProviderData):
    """A model's reasoning. The text is empty or missing if the provider hides it."""

    type: Literal["reasoning"]
    reasoning: NotRequired[str]


class ToolCallBlock(ProviderData):
    """The position of a tool call among a reply's other blocks. The call itself is in `tool_calls`."""

    type: Literal["tool_call"]
    id: str


class NativeBlock(ProviderData):
    """Opaque data that only its provider understands, such as a call of a tool that the provider runs."""

    type: Literal["native"]


KnownBlock = TextBlock | MediaBlock | ReasoningBlock | ToolCallBlock | NativeBlock

# A block of any kind, as a message holds it.
Block = JSON
# A block as a caller may pass it: a plain dict or any `TypedDict`.
BlockLike = Mapping[str, Any]


def as_block(block: KnownBlock) -> Block:
    """Return a block of a known kind, typed as a message holds it."""
    return cast(Block, block)


def text_block(text: str) -> Block:
    """Build a block of plain text."""
    return as_block(TextBlock(type="text", text=text))


def reasoning_block(reasoning: str) -> Block:
    """Build a block of readable reasoning."""
    return as_block(ReasoningBlock(type="reasoning", reasoning=reasoning))


def is_text(block: BlockLike) -> TypeGuard[TextBlock]:
    """Return whether `block` is visible text."""
    kind: str = block["type"]
    return kind == "text"


def is_media(block: BlockLike) -> TypeGuard[MediaBlock]:
    """Return whether `block` is an image, a file, audio or video."""
    return block["type"] in MEDIA


def is_reasoning(block: BlockLike) -> TypeGuard[ReasoningBlock]:
    """Return whether `block` is a model's reasoning."""
    kind: str = block["type"]
    return kind == "reasoning"
