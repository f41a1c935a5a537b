"""Lays out a fixture's JSON so that it is easy to read in a diff."""

import json

_WIDTH = 110
_INDENT = "  "


def lay_out(value: object, indent: str = "", key: str = "") -> str:
    """Return indented JSON, with each event and each short value on one line. `key` is the one that holds `value`."""
    line = _one_line(value)
    fits = len(indent + key + line) <= _WIDTH
    if fits or not value or key == "waits_ms":
        return line

    deeper = indent + _INDENT
    if isinstance(value, dict):
        items = [f"{_one_line(name)}: {lay_out(item, deeper, name)}" for name, item in value.items()]
        return _bracketed("{", items, "}", indent)
    if not isinstance(value, list):
        return line
    if key == "events":
        return _bracketed("[", [_one_line(event) for event in value], "]", indent)
    return _bracketed("[", [lay_out(item, deeper) for item in value], "]", indent)


def _one_line(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _bracketed(opening: str, items: list[str], closing: str, indent: str) -> str:
    lines = ",\n".join(indent + _INDENT + item for item in items)
    return f"{opening}\n{lines}\n{indent}{closing}"
