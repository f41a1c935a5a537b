"""Reads reasoning that stands in the text between tags."""

from .cursor import Cursor, Stops, Write
from .findings import Findings, ThinkBlock
from .formats import THINK_TAGS


async def read_leading_block(cursor: Cursor, findings: Findings, is_open: bool) -> None:
    """Read the think block that a text starts with, if any. `is_open` says that the prompt has already opened one."""
    await cursor.skip_space()
    end_tags = list(THINK_TAGS.values()) if is_open else []
    for start_tag, end_tag in THINK_TAGS.items():
        if await cursor.skip(start_tag):
            end_tags = [end_tag]
            break
    if not end_tags:
        cursor.rewind(0)
        return

    inner_start = cursor.position
    end_tag_found = await copy_reasoning(cursor, end_tags, findings.add_reasoning)
    await end_block(cursor, findings, inner_start, end_tag_found or "")


async def end_block(cursor: Cursor, findings: Findings, inner_start: int, end_tag: str) -> None:
    """Read the end of the think block, which is next."""
    inner_end = cursor.position
    await cursor.skip(end_tag)
    await cursor.skip_space()
    findings.end_thinking(ThinkBlock(inner_start, inner_end, cursor.position))


async def copy_reasoning(cursor: Cursor, end_tags: list[str], write: Write) -> str | None:
    """Pass on reasoning without the white space around it, and return the end tag, unread, if one comes."""
    held_space: list[str] = []

    def write_trimmed(text: str) -> None:
        words = text.rstrip()
        if words:
            write("".join(held_space) + words)
            held_space.clear()
        held_space.append(text[len(words) :])

    await cursor.skip_space()
    return await cursor.copy_until(Stops(end_tags), write_trimmed)
