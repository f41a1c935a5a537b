"""Cuts the middle out of long content. The same content and size always give the same excerpt."""

import re
from typing import NamedTuple

from toolcall.messages.block_size import block_size, readable_text
from toolcall.messages.blocks import Block, is_text, text_block
from toolcall.messages.content import Content, as_blocks, normalize, text_of
from toolcall.messages.text_size import split_text, text_size

# The part of a word at a cut. Half of an amount, an id or a placeholder would read as a different one.
_LONGEST_WORD = 200
_PART_OF_WORD = re.compile(rf'[^\s"]{{0,{_LONGEST_WORD}}}(?=[\s"])')


class _Gap(NamedTuple):
    """The characters that are left out, as positions in the text of all the blocks together."""

    start: int
    end: int


def excerpt(content: Content, max_size: int) -> Content:
    """Return the start and end of the text, the attachments that fit, and a notice of what is left out.

    `max_size` is as `text_size` counts. It is exceeded only if it has no room for the notice.
    """
    blocks = [_as_text_if_readable(block) for block in as_blocks(content)]
    text = text_of(blocks)
    longest_notice = _notice(len(text), _count_attachments(blocks))
    room = max(max_size - text_size(longest_notice), 0)

    # Text and attachments each get half of the room, and whatever the other does not need.
    room_for_attachments = max(room // 2, room - text_size(text))
    kept = _without_excess_attachments(blocks, room_for_attachments)
    room_for_text = room - sum(block_size(block) for block in kept if not is_text(block))

    gap = _find_gap(text, room_for_text)
    dropped_count = len(blocks) - len(kept)
    notice = _notice(gap.end - gap.start, dropped_count)
    if gap.start == gap.end:
        return normalize([*kept, text_block(notice)])
    return normalize(_replace_gap(kept, gap, notice))


def _as_text_if_readable(block: Block) -> Block:
    if is_text(block):
        return dict(block)
    text = readable_text(block)
    if text is None:
        return block
    return text_block(text)


def _count_attachments(blocks: list[Block]) -> int:
    return sum(not is_text(block) for block in blocks)


def _without_excess_attachments(blocks: list[Block], room: int) -> list[Block]:
    """Return all the text, and the attachments that fit. The last has first claim, as it may be the screen now."""
    positions = [position for position, block in enumerate(blocks) if not is_text(block)]
    left_out = set()
    for position in positions[-1:] + positions[:-1]:
        size = block_size(blocks[position])
        if size <= room:
            room -= size
        else:
            left_out.add(position)
    return [block for position, block in enumerate(blocks) if position not in left_out]


def _find_gap(text: str, room: int) -> _Gap:
    """Return what must go for `text` to fit, with as much room for its start as for its end."""
    if text_size(text) <= room:
        return _Gap(0, 0)
    half = room // 2
    head_length = _fitting_length(text, half)
    tail_length = _fitting_length(text[::-1], half)
    return _Gap(head_length, len(text) - tail_length)


def _fitting_length(text: str, room: int) -> int:
    """Return the length of a start of `text` that fits, and that ends between words if it can."""
    start = next(split_text(text, room))
    if text_size(start) > room:
        return 0
    # Backwards from the first character that does not fit, which may itself end the word.
    backwards = text[len(start) :: -1]
    part_of_word = _PART_OF_WORD.match(backwards)
    if part_of_word is None:
        return len(start)
    return len(start) - len(part_of_word[0])


def _replace_gap(blocks: list[Block], gap: _Gap, notice: str) -> list[Block]:
    """Return `blocks` with `notice` in place of the gap. Attachments stay where they are."""
    remaining = []
    end = 0
    for block in blocks:
        if not is_text(block):
            remaining.append(block)
            continue

        text = block["text"]
        start = end
        end += len(text)
        if end <= gap.start or start >= gap.end:
            remaining.append(dict(block))
            continue

        rest = text[gap.end - start :]
        if start <= gap.start:
            rest = text[: gap.start - start] + notice + rest
        if rest:
            remaining.append(text_block(rest))
    return remaining


def _notice(character_count: int, attachment_count: int) -> str:
    amounts = []
    if character_count:
        amounts.append(_amount(character_count, "character"))
    if attachment_count:
        amounts.append(_amount(attachment_count, "attachment"))
    return f"\n[... {' and '.join(amounts)} left out of this long result ...]\n"


def _amount(count: int, noun: str) -> str:
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {noun}s"
