"""Printing finished spans as a tree, for `TOOLCALL_TRACING=console`."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from .._internal.json import JSON
from ..messages.types import printable

# The attributes that follow a span's name, each with its format.
_SUMMARY_FORMATS = {
    "gen_ai.usage.input_tokens": "{} in",
    "gen_ai.usage.output_tokens": "{} out",
    "toolcall.outcome": "{}",
    "error.type": "ERROR {}",
}
# The attributes that have a line of their own, each with its label.
_DETAIL_LABELS = {
    "gen_ai.tool.call.arguments": "arguments",
    "gen_ai.tool.call.result": "result",
    "gen_ai.output.messages": "reply",
    "toolcall.error.message": "error",
}
_LONGEST_DETAIL = 300


@dataclass(frozen=True)
class SpanTree:
    """A span and its descendants. `milliseconds` is `None` for a span that has not ended."""

    name: str
    milliseconds: float | None
    attributes: JSON
    children: list["SpanTree"]


def print_tree(tree: SpanTree) -> None:
    """Write `tree` to standard error in one piece, so that concurrent runs do not interleave."""
    # Standard error may be closed, or absent.
    with suppress(OSError, ValueError, AttributeError):
        lines = [_escaped(line) for line in _lines(tree, branch="", indent="")]
        sys.stderr.write("\n".join(lines) + "\n")


def _lines(span: SpanTree, branch: str, indent: str) -> Iterator[str]:
    yield f"{branch}{span.name}  {_summary(span)}"

    rail = "│" if span.children else " "
    for key, label in _DETAIL_LABELS.items():
        if key in span.attributes:
            detail = span.attributes[key][:_LONGEST_DETAIL]
            yield f"{indent}{rail}  {label}: {detail}"

    for child in span.children:
        if child is span.children[-1]:
            yield from _lines(child, branch=indent + "└─ ", indent=indent + "   ")
        else:
            yield from _lines(child, branch=indent + "├─ ", indent=indent + "│  ")


def _summary(span: SpanTree) -> str:
    notes = []
    if span.milliseconds is None:
        notes.append("unfinished")
    else:
        notes.append(f"{span.milliseconds:,.0f} ms")
    for key, template in _SUMMARY_FORMATS.items():
        if key in span.attributes:
            notes.append(template.format(span.attributes[key]))
    return ", ".join(notes)


def _escaped(line: str) -> str:
    return printable(line).replace("\n", "\\n")
