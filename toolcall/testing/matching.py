"""Finds the recorded exchange for a request, or says how the request differs from the nearest one."""

import json
import os
import re
import threading
from collections.abc import Iterator
from typing import Any

from ..messages.types import printable
from .fixture import RECORD_AGAIN, Exchange
from .scrubbing import SCRUBBED, Pattern, map_text

_SHOWN_CHANGES, _CONTEXT = 6, 40
# In JSON text. It ends where another argument or URL parameter could begin.
_WORD = r'(?:[^\s\\",&]|\\[^nrt"])*'
Leaves = dict[str, str]  # The JSON text of each plain value, by its path.


class FixtureMismatchError(BaseException):
    """A request is not in the fixture. It is not an `Exception`, so no retry, fallback or handler can hide it."""


class Matcher:
    """Hands out each of a fixture's exchanges once. Text that fits an `ignore` pattern is not compared."""

    def __init__(self, path: str, exchanges: list[Exchange], ignore: list[Pattern]) -> None:
        self._path, self._exchanges, self._ignore = path, exchanges, ignore
        self._recorded = [self._leaves(exchange) for exchange in exchanges]
        self._lock = threading.Lock()
        self.unused = list(range(len(exchanges)))

    def take(self, asked: Exchange) -> Exchange:
        """The first unused exchange with this request. Raises `FixtureMismatchError` if there is none."""
        leaves = self._leaves(asked)
        with self._lock:
            found = [n for n in self.unused if self._recorded[n] == leaves]
            found = found or [n for n in self.unused if not _changes(self._recorded[n], leaves)]
            if not found:
                raise self.mismatch(self._explain(leaves))
            # Otherwise one of several identical callers, retrying at once, would use up the others' failures.
            number = next((n for n in found if self._exchanges[n].retry == asked.retry), found[0])
            self.unused.remove(number)
        return self._exchanges[number]

    def mismatch(self, problem: str) -> FixtureMismatchError:
        """The error for `problem`, with the file's name and the remedy."""
        advice = f"If the change is meant, record again with {RECORD_AGAIN}."
        return FixtureMismatchError(printable(f"The fixture {self._path} does not fit: {problem}\n{advice}"))

    def _explain(self, leaves: Leaves) -> str:
        if not self._recorded:
            return "it holds no exchange, but a model was called."
        changes = [_changes(recorded, leaves) for recorded in self._recorded]
        if same := changes.count([]):
            return f"this request is made more often than the {same} time(s) that it was recorded."
        nearest = min(range(len(changes)), key=lambda n: (len(changes[n]), n not in self.unused))
        lines = [f"this request (+) is not in it. The nearest (-) is exchange {nearest + 1} of {len(changes)}."]
        for path in changes[nearest][:_SHOWN_CHANGES]:
            old, new = self._recorded[nearest].get(path, ""), leaves.get(path, "")
            start = max(0, len(os.path.commonprefix([old, new])) - _CONTEXT)  # noqa: RUF071  # Not paths.
            lines += [
                f"  {path}",
                *(f"    {s} {_excerpt(text, start)}" for s, text in (("-", old), ("+", new)) if text),
            ]
        if (more := len(changes[nearest]) - _SHOWN_CHANGES) > 0:
            lines.append(f"  and {more} more")
        return "\n".join(lines)

    def _leaves(self, exchange: Exchange) -> Leaves:
        target = {"provider": exchange.provider, "model": exchange.model, "stream": exchange.stream}
        return dict(_flattened({**target, "request": map_text(exchange.request, self._without_ignored)}, ""))

    def _without_ignored(self, text: str) -> str:
        for pattern in self._ignore:
            text = pattern.sub("<ignored>", text)
        return text


def _flattened(value: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from _flattened(item, f"{path}.{key}" if key.isidentifier() else f"{path}[{key!r}]")
    elif isinstance(value, list) and value:
        for position, item in enumerate(value):
            yield from _flattened(item, f"{path}[{position}]")
    else:
        plain = int(value) if isinstance(value, float) and value.is_integer() else value  # Editors save 1.0 as 1.
        yield path.removeprefix("."), json.dumps(plain, ensure_ascii=False)


def _changes(recorded: Leaves, asked: Leaves) -> list[str]:
    return [path for path in asked | recorded if not _fits(recorded.get(path, ""), asked.get(path, ""))]


def _fits(recorded: str, asked: str) -> bool:
    """Any word may stand where a secret did, since a replay does not have the secret."""
    if recorded == asked or SCRUBBED not in recorded:
        return recorded == asked
    return bool(re.fullmatch(_WORD.join(map(re.escape, recorded.split(SCRUBBED))), asked))


def _excerpt(text: str, start: int) -> str:
    end = start + 3 * _CONTEXT
    return ("…" if start else "") + text[start:end] + ("…" if len(text) > end else "")
