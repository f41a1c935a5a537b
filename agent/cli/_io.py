"""What the commands read, and how they print."""

import json
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from toolcall import AIMessage
from toolcall.messages.types import printable

# Who or what is speaking, and what is said.
Line = tuple[str, str]
_HTTP_HEADS = re.compile(r"\s*(?:HTTP/[\d.]+ (\d{3}).*\n(?:[^\r\n].*\n)*\r?\n)+")


class BadInput(Exception):
    """What the user gave cannot be used. The message says what to do."""


class Saved(NamedTuple):
    """A file's text. If `curl -i` saved it, the headers are gone and `status` is theirs."""

    name: str
    text: str
    status: int

    def json(self) -> Any:
        """The text as JSON."""
        try:
            return json.loads(self.text, strict=False)
        except ValueError as error:
            raise BadInput(f"{self.name} is not JSON: {error}.") from None


def named(path: str) -> str:
    """What to call a file in a message."""
    return "standard input" if path == "-" else path


def read(path: str) -> Saved:
    """Read a file, or standard input for `-`."""
    name = named(path)
    if path == "-" and sys.stdin.isatty():
        raise BadInput("Name a file, or pipe one in.")
    try:
        data = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
        text = data.decode(json.detect_encoding(data))
    except OSError as error:
        raise BadInput(f"Cannot read {name}: {error.strerror}.") from None
    except UnicodeError as error:
        raise BadInput(f"Cannot read {name} as text ({error}). Save it as UTF-8.") from None
    heads = _HTTP_HEADS.match(text)
    saved = Saved(name, text[heads.end() :], int(heads[1])) if heads else Saved(name, text, 200)
    if saved.status < 300 and not saved.text.strip():
        raise BadInput(f"There is nothing in {name}.")
    return saved


@contextmanager
def as_bad_input(source: str = "") -> Iterator[None]:
    """Report what the library refuses as the user's mistake."""
    try:
        yield
    except (ValueError, TypeError, ImportError) as error:
        raise BadInput(f"{source}: {error}" if source else str(error)) from error


def width() -> int:
    """The columns to fill. A pipe gets 80."""
    return min(max(shutil.get_terminal_size().columns, 60), 100)


def say(text: str = "") -> None:
    """Print `text` with its control characters escaped."""
    print(printable(text))


def wrapped(text: str, first: str = "", columns: int = 0) -> str:
    """`text` after `first`, with every later line indented to match, so that none can pass for a label."""
    room = max((columns or width()) - len(first), 20)
    paragraphs = printable(text.replace("\r\n", "\n")).split("\n")
    lines = [line for part in paragraphs for line in textwrap.wrap(part, room, break_on_hyphens=False) or [""]]
    return "\n".join((" " * len(first) if n else first) + line for n, line in enumerate(lines))


def call_text(call: Mapping[str, Any]) -> str:
    """A call on one line. An invalid one keeps its raw arguments."""
    args = call["args"]
    if isinstance(args, dict):
        args = ", ".join(f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in args.items())
    return f"{call['name']}({args})"


def counted(number: int, noun: str) -> str:
    """Such as `1 tool` or `2 tools`."""
    return f"{number} {noun}{'s' * (number != 1)}"


def reply_lines(reply: AIMessage) -> list[Line]:
    """What a reply says and calls."""
    lines = [("reasoning", reply.reasoning), ("assistant", reply.text)]
    lines += [("call", call_text(call)) for call in reply.tool_calls]
    lines += [("invalid", f"{call_text(call)}\n{call['error']}") for call in reply.invalid_tool_calls]
    if reply.finish_reason not in ("stop", "tool_calls", None):
        lines.append(("stopped", str(reply.finish_reason)))
    return [line for line in lines if line[1].strip()]


def say_lines(lines: Iterable[Line]) -> None:
    """Print each text after its label."""
    for label, text in lines:
        say(wrapped(text, f"  {' '.join(label.split()):10.20} "))
