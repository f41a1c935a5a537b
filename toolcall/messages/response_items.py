"""Reads the items of OpenAI's Responses API, where one reply is several items and a result has no role."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any

from .blocks import Block, reasoning_block, text_block
from .calls import cut_off_call, read_call
from .content import as_blocks, normalize
from .losses import warn_of_loss, warn_of_unread
from .types import AIMessage, ToolMessage

# These identify an item to the server that made it, and say nothing of the conversation.
_BOOKKEEPING = {"type", "id", "status"}
_UNFINISHED = ("in_progress", "incomplete")
# The provider ran these itself and they changed nothing, so a conversation can go on without them.
_LOOKUPS = ("web_search_call", "file_search_call", "mcp_list_tools")


def join_response_items(items: Iterable[Any]) -> Iterator[Any]:
    """Yield `items`, with a message in place of each reply's items and of each call's output."""
    for is_reply, group in groupby(_without_lookups(items), _is_part_of_reply):
        neighbours = list(group)
        if is_reply and any(map(_item_type, neighbours)):
            yield AIMessage(content_blocks=[block for item in neighbours for block in _blocks_of(item)])
            continue
        for item in neighbours:
            yield _result(item) if _item_type(item) == "function_call_output" else item


def warn_of_annotations(content: object) -> None:
    """Warn of the citations in a message's `output_text` blocks, which become plain text."""
    if not isinstance(content, list):
        return
    for block in content:
        if isinstance(block, Mapping) and block.get("type") == "output_text":
            warn_of_unread(block, ("type", "text"), "an output_text block")


def with_refusals_as_text(content: Any) -> Any:
    """Return a reply's content with a text block in place of each `refusal` part."""
    if not isinstance(content, list):
        return content
    return [_refusal_as_text(part) for part in content]


def _refusal_as_text(part: object) -> object:
    match part:
        case {"type": "refusal", "refusal": str(text)}:
            return text_block(text)
    return part


def _without_lookups(items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        if _item_type(item) in _LOOKUPS:
            warn_of_loss(f"convert_to_messages leaves out a {item['type']} item, which import_messages keeps.")
        else:
            yield item


def _item_type(item: object) -> object:
    """Return the type of an item that has no role, or else `None`."""
    if isinstance(item, Mapping) and "role" not in item:
        return item.get("type")
    return None


def _is_part_of_reply(item: object) -> bool:
    if isinstance(item, Mapping) and item.get("role") == "assistant":
        return item.keys() <= {*_BOOKKEEPING, "role", "content", "phase"} and not _has_anthropic_call(item)
    return _item_type(item) in ("reasoning", "function_call")


def _has_anthropic_call(item: Mapping[str, Any]) -> bool:
    content = item.get("content")
    blocks = content if isinstance(content, list) else []
    return any(isinstance(block, Mapping) and block.get("type") == "tool_use" for block in blocks)


def _blocks_of(item: Mapping[str, Any]) -> list[Block]:
    match _item_type(item):
        case "function_call":
            return [_call(item)]
        case "reasoning":
            return _reasoning(item)
    warn_of_unread(item, {*_BOOKKEEPING, "role", "content"}, "a message")
    warn_of_annotations(item.get("content"))
    return as_blocks(normalize(with_refusals_as_text(item.get("content"))))


def _call(item: Mapping[str, Any]) -> Block:
    _require(item, "call_id", "name", "arguments")
    warn_of_unread(item, {*_BOOKKEEPING, "call_id", "name", "arguments", "parsed_arguments"}, "a function_call item")
    read = cut_off_call if item.get("status") in _UNFINISHED else read_call
    return read(item["name"], item["call_id"], item["arguments"])


def _reasoning(item: Mapping[str, Any]) -> list[Block]:
    warn_of_unread(item, {*_BOOKKEEPING, "summary", "content"}, "a reasoning item")
    texts = []
    for part in [*(item.get("summary") or ()), *(item.get("content") or ())]:
        match part:
            case {"text": str(text)}:
                texts.append(text)
            case _:
                raise ValueError(f'Each part of a reasoning item needs "text"; got {part!r:.200}.')
    return [reasoning_block("\n\n".join(texts))] if texts else []


def _result(item: Mapping[str, Any]) -> ToolMessage:
    _require(item, "call_id", "output")
    warn_of_unread(item, {*_BOOKKEEPING, "call_id", "output", "name"}, "a function_call_output item")
    return ToolMessage(item["output"], tool_call_id=item["call_id"], name=item.get("name"))


def _require(item: Mapping[str, Any], *keys: str) -> None:
    for key in keys:
        if item.get(key) is None:
            raise ValueError(f'A {item["type"]} item needs "{key}"; this one has only {list(item)}.')
