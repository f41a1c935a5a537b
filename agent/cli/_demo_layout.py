"""How the demo lays out its headings, and a native call beside the uniform one."""

import json
from collections.abc import Mapping
from itertools import zip_longest
from typing import Any

from ._io import say, width

_RIGHT_MARGIN = 29  # The right column, with the indent and the rule.


def print_heading(title: str) -> None:
    """Print a title in a rule that fills the line."""
    rule = f"== {title} ".ljust(width(), "=")
    say(f"\n{rule}\n")


def print_columns(left: list[str], right: list[str]) -> None:
    """Print two lists of lines side by side."""
    for left_line, right_line in zip_longest(left, right, fillvalue=""):
        padded = left_line.ljust(_left_width())
        say(f"  {padded} | {right_line}".rstrip())


def print_call(native: Any, call: Mapping[str, Any]) -> None:
    """Print a call in the provider's form on the left, and its name and arguments on the right."""
    uniform = [f"name: {json.dumps(call['name'])}", f"args: {json.dumps(call['args'])}"]
    print_columns(_json_lines(native, _left_width()), uniform)


def find_calls(node: Any, call_ids: list[str], path: str = "body") -> tuple[str, Any]:
    """Return the path to the innermost part of a native reply that holds all the calls, and that part."""
    if isinstance(node, dict):
        children = {f"{path}.{key}": child for key, child in node.items()}
    else:
        children = {f"{path}[{index}]": child for index, child in enumerate(node)}

    for child_path, child in children.items():
        text = json.dumps(child)
        if all(call_id in text for call_id in call_ids):
            return find_calls(child, call_ids, child_path)
    return path, node


def _json_lines(value: Any, room: int, label: str = "") -> list[str]:
    """Return JSON in lines of about `room` columns, broken only between an object's members."""
    text = label + json.dumps(value)
    if len(text) <= room:
        return [text]
    if not isinstance(value, dict):
        return [text[: room - 5] + '..."']  # Only ids are that long.

    lines = [label + "{"]
    for number, (key, member) in enumerate(value.items(), 1):
        member_lines = _json_lines(member, room - 2, label=f"{json.dumps(key)}: ")
        _append_member(lines, member_lines, room)
        lines[-1] += "," if number < len(value) else "}"
    return lines


def _append_member(lines: list[str], member_lines: list[str], room: int) -> None:
    """Add a member to an object's lines, starting on the last line if it fits there."""
    first, *rest = member_lines
    fits = not rest and len(lines[-1]) + len(first) + 2 <= room
    if lines[-1] == "{" or (fits and lines[-1].endswith("{")):
        lines[-1] += first
    elif fits:
        lines[-1] += f" {first}"
    else:
        lines.append(f" {first}")
    lines.extend(f" {line}" for line in rest)


def _left_width() -> int:
    return max(width(), 80) - _RIGHT_MARGIN
