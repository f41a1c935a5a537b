"""Finds a structured answer in a reply's text, which a model that is not held to a schema may wrap in other words."""

import re
from contextlib import suppress
from typing import Any

from ..messages import AIMessage
from ..messages.arguments import parse_value
from ..wire.endings import STOPPED_EARLY

# What opens and closes reasoning in the text, where a server does not take it out.
_REASONING_MARKS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<reasoning>": "</reasoning>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
}
# Some templates put `<think>` in the prompt, so the reply has only its end. No JSON string holds a line's edge.
_LONE_END_OF_REASONING = re.compile(r"(?m)^</think>|</think>\s*$")

_FENCE = "```"
_FENCE_LANGUAGE = re.compile(r"\A[ \t]*[A-Za-z]\w*")
_START_OF_OBJECT = re.compile(r'\{\s*"')


def parse_answer(reply: AIMessage) -> Any:
    """Return the JSON value that a reply gives as its answer. Raises `ValueError` unless there is exactly one."""
    text = reply.text.strip()
    with suppress(ValueError):
        return parse_value(text)

    text = _without_reasoning(text)
    with suppress(ValueError):
        return parse_value(text)

    # From the first fence to the last: a string in the answer may hold one, and two blocks will not parse.
    before, _, rest = text.partition(_FENCE)
    block, closing_fence, after = rest.rpartition(_FENCE)
    if not closing_fence:
        return parse_value(text)
    if _START_OF_OBJECT.search(before + after):
        raise ValueError("there is JSON both inside and outside the code block")
    if after and reply.finish_reason in STOPPED_EARLY:
        raise ValueError("the reply is unfinished, so its code block may be a draft")
    return parse_value(_FENCE_LANGUAGE.sub("", block.strip("`")))


def _without_reasoning(text: str) -> str:
    """Return what follows the reasoning that `text` starts with. A draft in the reasoning is never the answer."""
    for opening, closing in _REASONING_MARKS.items():
        if text.startswith(opening):
            _, end, answer = text.partition(closing)
            if not end:
                raise ValueError("the reply ends before its reasoning does")
            return answer.strip()

    lone_end = _LONE_END_OF_REASONING.search(text)
    if lone_end:
        return text[lone_end.end() :].strip()
    return text
