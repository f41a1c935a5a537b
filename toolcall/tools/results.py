"""What happens to the value that a tool's function returns."""

import inspect
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from ..messages import ToolMessage
from ..messages.blocks import MEDIA
from ..messages.content import Content, normalize
from .compat_hints import is_from_langchain
from .result_json import to_json_values
from .runtime import ToolOutput

ReturnListener = Callable[[Any], object]

# Ordinary data often has a "type" too, so a dict counts as a block only if it has no other keys than these.
_BLOCK_KEYS = {"type", "text", "url", "base64", "mime_type", "filename", "file_id", "image_url", "source", "detail"}
_KINDS_IN_A_LIST = ("text", "image_url", *MEDIA)
_KINDS_ALONE = ("image", "image_url")


def as_output(value: Any, for_call: bool) -> ToolOutput | ToolMessage | None:
    """Return a function's value as a whole result or a command, or `None` if it is the content of a result.

    Raises `ValueError` if it is meant as one and cannot be. `for_call` is false if the caller wants the bare value.
    """
    if isinstance(value, ToolOutput | ToolMessage):
        return value
    if not for_call:
        return None

    parts = value if isinstance(value, list) else [value]
    if not parts or not all(map(_is_output, parts)):
        return None
    parts = [_as_own_output(part) for part in parts]
    for part in parts:
        if isinstance(part, ToolOutput):
            return part.combine(parts)
    # Several results and no command are data, such as messages that the tool has looked up.
    return parts[0] if len(parts) == 1 else None


def _is_output(value: object) -> bool:
    return isinstance(value, ToolOutput | ToolMessage) or is_from_langchain(type(value), "ToolOutputMixin")


def _as_own_output(value: Any) -> Any:
    if isinstance(value, ToolOutput | ToolMessage):
        return value
    if not is_from_langchain(type(value), "ToolMessage"):
        raise ValueError(f"It is LangGraph's {type(value).__name__}. Import Command from toolcall.agent.")
    return ToolMessage(value.content, tool_call_id=value.tool_call_id, status=value.status, artifact=value.artifact)


def as_content(value: Any) -> Content:
    """Return a function's value as the content of its result: text, content blocks, or else JSON."""
    if isinstance(value, str):
        return value

    blocks = _blocks_in(value)
    if blocks:
        with suppress(ValueError):
            return normalize(blocks)

    try:
        return json.dumps(to_json_values(value), ensure_ascii=False)
    except Exception:
        # The tool has had its effect, so its result must not be lost to a cycle or a broken serializer.
        return str(value)


def _blocks_in(value: Any) -> list[Any]:
    """Return the content blocks that `value` consists of, or nothing if it is ordinary data."""
    if _looks_like_block(value, _KINDS_ALONE):
        return [value]
    if isinstance(value, list) and all(_looks_like_block(item, _KINDS_IN_A_LIST) for item in value):
        return value
    return []


def _looks_like_block(value: Any, kinds: tuple[str, ...]) -> bool:
    if not isinstance(value, dict):
        return False
    kind = value.get("type")
    return isinstance(kind, str) and kind in kinds and value.keys() <= _BLOCK_KEYS


def call_and_notify(function: Callable[[], Any], listener: ReturnListener) -> Any:
    """Call a sync or an async function, and pass its value to `listener` once there is one."""
    value = function()
    if inspect.isawaitable(value):
        return _await_and_notify(value, listener)
    listener(value)
    return value


async def _await_and_notify(pending: Awaitable[Any], listener: ReturnListener) -> Any:
    value = await pending
    listener(value)
    return value
