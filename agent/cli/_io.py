"""How the commands talk to the user: what they print, and how they refuse bad input."""

import json
import os
import shutil
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from toolcall import AIMessage
from toolcall.messages.types import printable
from toolcall.wire import Provider

# A label, such as "user" or "call", and the text to print beside it.
Line = tuple[str, str]

_MIN_WIDTH = 60
_MAX_WIDTH = 100
_MIN_TEXT_WIDTH = 20


class BadInput(Exception):
    """The user's input cannot be used. The message says what to do."""


@contextmanager
def as_bad_input(source: str = "") -> Iterator[None]:
    """Report what the library refuses as the user's mistake, naming its `source` if there is one."""
    try:
        yield
    except (ValueError, TypeError, ImportError, NotImplementedError) as error:
        message = f"{source}: {error}" if source else str(error)
        raise BadInput(message) from error


def placeholder_key(provider: Provider, base_url: str | None) -> str | None:
    """Return a key for a server at `base_url` if the user has none. A local one needs none, but its SDK asks."""
    has_key = any(os.environ.get(variable) for variable in provider.key_env)
    if base_url and provider.key_env and not has_key:
        return "placeholder"
    return None


def width() -> int:
    """Return the number of columns to fill. A pipe gets 80."""
    columns = max(shutil.get_terminal_size().columns, _MIN_WIDTH)
    return min(columns, _MAX_WIDTH)


def say(text: str = "") -> None:
    """Print `text` with its control characters escaped."""
    print(printable(text))


def say_lines(lines: Iterable[Line]) -> None:
    """Print each text after its label."""
    for label, text in lines:
        one_line_label = " ".join(label.split())
        say(wrapped(text, f"  {one_line_label:10.20} "))


def wrapped(text: str, prefix: str = "") -> str:
    """Wrap `text` after `prefix`. Later lines are indented to match, so that none can pass for a label."""
    room = max(width() - len(prefix), _MIN_TEXT_WIDTH)
    safe_text = printable(text.replace("\r\n", "\n"))
    lines = []
    for paragraph in safe_text.split("\n"):
        lines += textwrap.wrap(paragraph, room, break_on_hyphens=False) or [""]
    line_break = "\n" + " " * len(prefix)
    return prefix + line_break.join(lines)


def call_text(call: Mapping[str, Any]) -> str:
    """Return a call on one line. An invalid call keeps its raw arguments."""
    args = call["args"]
    if isinstance(args, dict):
        pairs = [f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in args.items()]
        args = ", ".join(pairs)
    return f"{call['name']}({args})"


def counted(number: int, noun: str) -> str:
    """Return a phrase such as `1 tool` or `2 tools`."""
    if number == 1:
        return f"1 {noun}"
    return f"{number} {noun}s"


def reply_lines(reply: AIMessage) -> list[Line]:
    """Return what a reply says and calls."""
    lines = [("reasoning", reply.reasoning), ("assistant", reply.text)]
    for call in reply.tool_calls:
        lines.append(("call", call_text(call)))
    for invalid in reply.invalid_tool_calls:
        lines.append(("invalid", f"{call_text(invalid)}\n{invalid['error']}"))
    if reply.finish_reason not in ("stop", "tool_calls", None):
        lines.append(("stopped", str(reply.finish_reason)))
    return [(label, text) for label, text in lines if text.strip()]
