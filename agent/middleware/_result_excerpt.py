"""Shortens a result without changing what a provider reads from it, such as a command's exit code."""

import json
from typing import Any

from toolcall.messages import ToolCall
from toolcall.messages.block_size import content_size, readable_text
from toolcall.messages.blocks import Block, is_text, text_block
from toolcall.messages.content import Content, as_blocks, normalize, text_of
from toolcall.messages.text_size import text_size
from toolcall.tools.actions import GEMINI_ACTIONS
from toolcall.tools.declarations import MCP_APPROVAL
from toolcall.wire.approvals import approves
from toolcall.wire.result_forms import find_json, is_browser_state, is_shell_output, page_address

from ._excerpt import excerpt

# A string of this size may be an id or a type, and the notice in its place would be hardly shorter.
_NEVER_CUT_SIZE = 100


def result_excerpt(content: Content, call: ToolCall | None, max_size: int) -> Content:
    """Return the start and end of the result of `call`."""
    if call and call["name"] == MCP_APPROVAL and approves(text_of(content), call["args"]):
        return content  # It is sent as a yes, and any part of it would be a no.

    blocks = as_blocks(content)
    for position, block in enumerate(blocks):
        found = find_json(readable_text(block) or "", _is_sent_as_data)
        if found is not None:
            remarks = as_blocks(found.before + found.after)
            others = [*blocks[:position], *remarks, *blocks[position + 1 :]]
            return _data_and_others(found.value, others, max_size)

    if call and call["name"] in GEMINI_ACTIONS:
        address = _address_block(blocks, max_size // 2)
        room = max_size - content_size(address)
        return normalize([*address, *as_blocks(excerpt(content, room))])
    return excerpt(content, max_size)


def _is_sent_as_data(value: object) -> bool:
    return is_shell_output(value) or is_browser_state(value)


def _data_and_others(value: Any, others: list[Block], max_size: int) -> Content:
    """Return `value` as JSON, and then the other blocks. Each gets half of the room, and what the other leaves."""
    room_for_others = max(max_size // 2, max_size - text_size(_as_json(value)))
    if content_size(others) > room_for_others:
        others = as_blocks(excerpt(others, room_for_others))
    data = _fitted_json(value, max_size - content_size(others))
    return normalize([text_block(data), *others])


def _fitted_json(value: Any, room: int) -> str:
    """Return `value` with its longest strings cut. Its structure stays, even if that alone does not fit."""
    string_size = max(room, _NEVER_CUT_SIZE)
    while True:
        text = _as_json(_with_strings_cut(value, string_size))
        size = text_size(text)
        if size <= room or string_size == _NEVER_CUT_SIZE:
            return text
        share = min(room / size, 0.9)
        string_size = max(int(string_size * share), _NEVER_CUT_SIZE)


def _with_strings_cut(value: Any, max_size: int) -> Any:
    match value:
        case str() if text_size(value) > max_size:
            return text_of(excerpt(value, max_size))
        case list():
            return [_with_strings_cut(item, max_size) for item in value]
        case dict():
            return {key: _with_strings_cut(item, max_size) for key, item in value.items()}
    return value


def _address_block(blocks: list[Block], room: int) -> list[Block]:
    """Return a block with just the page's address, if the result names one and it fits."""
    for block in filter(is_text, blocks):
        address = page_address(block["text"])
        if address is not None:
            text = _as_json({"url": address})
            return [text_block(text)] if text_size(text) <= room else []
    return []


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
