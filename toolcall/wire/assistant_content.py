"""Arranges the blocks of an assistant's message for one provider."""

from collections.abc import Container

from .._internal.json import omit
from ..messages import AIMessage
from ..messages.content import Block, text_block
from .adjustments import Adjustments
from .content import BLANK_TEXT, REASONING_TYPES

# In the native data of reasoning that stood in the reply's text: what was before it, and what was after it.
WRITTEN_BETWEEN = "written_between"

_MISPLACED = "An assistant's message has a call in {} but not in its tool_calls, so it would be lost. Put it there."


def check_no_hidden_calls(message: AIMessage) -> None:
    """Raise `ValueError` if a message without calls has some in `additional_kwargs`."""
    extra = message.additional_kwargs
    legacy_call = extra.get("function_call") or {}
    if extra.get("tool_calls") or any(legacy_call.values()):
        raise ValueError(_MISPLACED.format("additional_kwargs"))


def arrange(
    content: list[Block], ids: list[str], calls: list[Block], origins: Container[str], notes: Adjustments
) -> list[Block]:
    """Return an assistant's blocks in order, with each call at its mark and only the opaque data from `origins`.

    A mark is a `tool_call` block in `content`. `ids` holds the id under which the message knows each of `calls`.
    """
    blocks: list[Block] = []
    unplaced = list(zip(ids, calls, strict=True))
    for block in content:
        kind = block["type"]
        is_own = block.get("origin") in origins and "native" in block
        if "origin" in block and not is_own:
            notes.note("foreign_data", f"Reasoning and server-tool data from {block['origin']} stays there.")

        if kind == "tool_call":
            call = _take_call(unplaced, block)
            if call is None:
                continue
            if is_own:
                call["native"] = block["native"]
            blocks.append(call)
        elif kind == "text" and not block["text"].strip():
            _add_blank_text(blocks, block["text"], notes)
        elif is_own and WRITTEN_BETWEEN in block["native"]:
            before, after = block["native"][WRITTEN_BETWEEN]
            blocks.append(text_block(before + block["reasoning"] + after))
        elif is_own:
            blocks.append(block)
        elif kind == "text":
            blocks.append(omit(block, "native", "origin"))
        elif "origin" not in block:
            repeats_call = block.get("call_id", block.get("id")) in ids
            lossy = kind not in REASONING_TYPES and not repeats_call
            notes.note("content", f"An assistant's {kind!r} block is left out.", lossy=lossy)

    blocks += [call for _, call in unplaced]
    while blocks and blocks[-1]["type"] == "reasoning":  # Providers refuse reasoning that leads to nothing.
        notes.note("reasoning", "Reasoning with nothing after it is left out.")
        blocks.pop()
    return blocks


def with_phase(block: Block, phase: str) -> Block:
    """Return a text block with the reply's phase in its native data, or any other block as it is."""
    if "text" not in block:
        return block
    native = {"phase": phase, **block.get("native", {})}
    return {**block, "native": native}


def _take_call(unplaced: list[tuple[str, Block]], mark: Block) -> Block | None:
    """Remove and return the call that a mark stands for, or `None` if that call has been taken off the message."""
    for position, (call_id, call) in enumerate(unplaced):
        if call_id == mark.get("id"):
            del unplaced[position]
            return call
    if "name" in mark:  # It is a whole call, and not a mark.
        raise ValueError(_MISPLACED.format("its content"))
    return None


def _add_blank_text(blocks: list[Block], blank: str, notes: Adjustments) -> None:
    """Join blank text to the text before it, since it may be all that separates two words."""
    if not blocks or blocks[-1]["type"] != "text":
        notes.note("blank_text", BLANK_TEXT)
        return
    previous = blocks[-1]
    blocks[-1] = {**previous, "text": previous["text"] + blank}
    notes.note("blank_text", "Blank text is joined to the text before it.")
