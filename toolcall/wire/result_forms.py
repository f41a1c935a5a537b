"""The results of providers' own tools that a wire reads as data. Whatever edits a result must leave these readable."""

import json
import re
from collections.abc import Callable
from itertools import islice
from typing import Any, NamedTuple

from .client_tools import json_in

_ADDRESS = re.compile(r"[a-z][a-z0-9+.-]*://\S+|about:\S+")
_JSON_PARAGRAPH = re.compile(r"(?:\A\s*+|\n\n)(?=[\[{])")
# An agent puts few notices before a result, and each try may read the whole text.
_MOST_TRIES = 4


class Found(NamedTuple):
    """A JSON value in a result, and what an agent has written around it, such as that a reviewer edited the call."""

    before: str
    value: Any
    after: str


def find_json(text: str, has_form: Callable[[Any], bool]) -> Found | None:
    """Return the value of this form that `text` is, or that starts one of its paragraphs."""
    for paragraph in islice(_JSON_PARAGRAPH.finditer(text), _MOST_TRIES):
        start = paragraph.end()
        try:
            quick_reading, end = json.JSONDecoder().raw_decode(text, start)
        except (ValueError, RecursionError):
            continue
        if not has_form(quick_reading):  # The strict reading is much slower.
            continue
        value = json_in(text[start:end])
        if value is not None:
            return Found(_unless_blank(text[:start]), value, _unless_blank(text[end:]))
    return None


def _unless_blank(text: str) -> str:
    return text if text.strip() else ""


def is_shell_output(value: object) -> bool:
    """Return whether `value` has an entry for each command, as OpenAI's shell takes them."""
    return isinstance(value, list) and bool(value) and all(map(_is_shell_entry, value))


def _is_shell_entry(entry: object) -> bool:
    match entry:
        case {"stdout": str(), "stderr": str(), "outcome": outcome, **rest} if not rest:
            match outcome:
                case {"type": "timeout"} | {"type": "exit", "exit_code": int()}:
                    return True
    return False


def is_browser_state(value: object) -> bool:
    """Return whether `value` is the list of tabs that Claude's browser takes."""
    return isinstance(value, dict) and value.get("type") == "browser_state"


def page_address(text: str) -> str | None:
    """Return the address in a text that is just that, or is a JSON object with a `url`. Gemini's computer takes one."""
    text = text.strip()
    if _ADDRESS.fullmatch(text):
        return text
    match json_in(text):
        case {"url": str(address)} | {"current_url": str(address)}:
            return address
    return None
