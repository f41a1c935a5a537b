"""Finds the recorded exchange for a request, or says how the request differs from the nearest one."""

import json
import os
import re
from collections.abc import Collection, Iterator

from .._internal.forks import ForkSafeLock
from ..errors import ProviderError
from ..messages.types import printable
from .fixture import RECORD_AGAIN, Exchange
from .lost_errors import ErrorWatch
from .request_changes import Difference, library_changes
from .scrubbing import SCRUBBED, Pattern, map_text

_ONLY_CHANGED = ' The mode "changed" records only what differs.'
_MOST_CHANGES_SHOWN = 6
# A diff shows this many characters of a value, from a little before the first that differs.
_EXCERPT_LENGTH = 120
_EXCERPT_LEAD = 40
# A word in JSON text. It ends where another argument or URL parameter could begin.
_WORD = r'(?:[^\s\\",&]|\\[^nrt"])*'

# A request, flattened: the JSON text of each plain value, by a path such as `request.messages[0].role`.
Leaves = dict[str, str]


class FixtureMismatchError(BaseException):
    """A request is not in the fixture. It is not an `Exception`, so no retry, fallback or handler can hide it."""


class Matcher:
    """Hands out each of a fixture's exchanges once. Text that fits an `ignore` pattern is not compared.

    Attributes:
        mismatches: Follows the errors that `mismatch` returns.
        unused: The indexes of the exchanges that have not been handed out.
        refusals: The errors that a model learns from, by the index of their exchange. How many of several overlapping
            calls are refused depends on timing, so each of these may be handed out any number of times.
    """

    def __init__(self, path: str, exchanges: list[Exchange], ignore: list[Pattern]) -> None:
        self._path = path
        self._exchanges = exchanges
        self._ignore = ignore
        self._recorded = [self._leaves(exchange) for exchange in exchanges]
        self._lock = ForkSafeLock()
        self.mismatches = ErrorWatch()
        self.unused = list(range(len(exchanges)))
        self.refusals: dict[int, ProviderError] = {}
        for index, exchange in enumerate(exchanges):
            if refusal := exchange.known_refusal():
                self.refusals[index] = refusal

    def holds(self, asked: Exchange) -> bool:
        """Return whether any exchange, used or not, has this request."""
        every_index = range(len(self._exchanges))
        return bool(self._matches(self._leaves(asked), every_index))

    def refusals_by(self, provider: str, model: str) -> list[ProviderError]:
        """Return the `refusals` that one model gave."""
        found = []
        for index, refusal in self.refusals.items():
            exchange = self._exchanges[index]
            if exchange.provider == provider and exchange.model == model:
                found.append(refusal)
        return found

    def unrepeated_refusals(self, exchanges: list[Exchange]) -> list[Exchange]:
        """Return the unused exchanges among `refusals` whose answer is in none of `exchanges`."""
        answers = [exchange.body for exchange in exchanges]
        unused = [self._exchanges[index] for index in self.unused if index in self.refusals]
        return [exchange for exchange in unused if exchange.body not in answers]

    def left_over(self) -> list[int]:
        """Return the indexes of the exchanges that a replay should have asked for, and has not."""
        return [index for index in self.unused if index not in self.refusals]

    def find(self, asked: Exchange) -> Exchange | None:
        """Hand out the first unused exchange with this request, if there is one."""
        leaves = self._leaves(asked)
        with self._lock:
            matches = self._matches(leaves, self.unused)
            if not matches:
                used_refusals = self._matches(leaves, self.refusals)
                return self._exchanges[used_refusals[0]] if used_refusals else None
            # Otherwise one of several identical callers, retrying at once, would use up the others' failures.
            same_retry = [index for index in matches if self._exchanges[index].retry == asked.retry]
            chosen = (same_retry or matches)[0]
            self.unused.remove(chosen)
        return self._exchanges[chosen]

    def take(self, asked: Exchange) -> Exchange:
        """Return what `find` does. Raises `FixtureMismatchError` if that is nothing."""
        found = self.find(asked)
        if found is None:
            raise self.mismatch(self._explain(self._leaves(asked)), _ONLY_CHANGED)
        return found

    def mismatch(self, problem: str, more_advice: str = "") -> FixtureMismatchError:
        """Return the error for `problem`, with the file's name and the remedy."""
        advice = f"If the change is meant, record again with {RECORD_AGAIN}.{more_advice}"
        error = FixtureMismatchError(printable(f"The fixture {self._path} does not fit: {problem}\n{advice}"))
        return self.mismatches.follow(error)

    def _matches(self, asked: Leaves, indexes: Collection[int]) -> list[int]:
        """Return those of the exchanges that are the same, or else those that differ only where a secret was."""
        exact = [index for index in indexes if self._recorded[index] == asked]
        if exact:
            return exact
        return [index for index in indexes if not _changed_paths(self._recorded[index], asked)]

    def _explain(self, asked: Leaves) -> str:
        if not self._recorded:
            return "it holds no exchange, but a model was called."
        changes = [_changed_paths(recorded, asked) for recorded in self._recorded]
        times_recorded = changes.count([])
        if times_recorded:
            return f"this request is made more often than the {times_recorded} time(s) that it was recorded."

        def distance(index: int) -> tuple[int, bool]:
            is_used = index not in self.unused
            return len(changes[index]), is_used

        nearest = min(range(len(changes)), key=distance)
        heading = f"this request (+) is not in it. The nearest (-) is exchange {nearest + 1} of {len(changes)}."
        diff = _diff_lines(self._recorded[nearest], asked, changes[nearest])
        reasons = self._library_change_lines(nearest, asked, changes[nearest])
        return "\n".join([heading, *diff, *reasons])

    def _library_change_lines(self, index: int, asked: Leaves, changed_paths: list[str]) -> Iterator[str]:
        """Yield a line for each part of the difference that is toolcall's own doing."""
        recorded = self._recorded[index]
        differences = [Difference(path, recorded.get(path, ""), asked.get(path, "")) for path in changed_paths]
        for why, paths in library_changes(differences, self._exchanges[index]).items():
            where = paths[0] if len(paths) == 1 else f"{paths[0]} and {len(paths) - 1} more"
            yield f"toolcall has changed this part of the request since the recording was made ({where}): {why}"

    def _leaves(self, exchange: Exchange) -> Leaves:
        compared = {
            "provider": exchange.provider,
            "model": exchange.model,
            "stream": exchange.stream,
            "request": map_text(exchange.request, self._without_ignored),
        }
        return dict(_flatten(compared, ""))

    def _without_ignored(self, text: str) -> str:
        for pattern in self._ignore:
            text = pattern.sub("<ignored>", text)
        return text


def _flatten(value: object, path: str) -> Iterator[tuple[str, str]]:
    """Yield the path and the JSON text of each plain value. An empty list or object counts as one."""
    if isinstance(value, dict) and value:
        for key, item in value.items():
            step = f".{key}" if key.isidentifier() else f"[{key!r}]"
            yield from _flatten(item, path + step)
    elif isinstance(value, list) and value:
        for position, item in enumerate(value):
            yield from _flatten(item, f"{path}[{position}]")
    else:
        if isinstance(value, float) and value.is_integer():
            value = int(value)  # Editors save 1.0 as 1.
        yield path.removeprefix("."), json.dumps(value, ensure_ascii=False)


def _changed_paths(recorded: Leaves, asked: Leaves) -> list[str]:
    paths = asked | recorded
    return [path for path in paths if not _fits(recorded.get(path, ""), asked.get(path, ""))]


def _fits(recorded: str, asked: str) -> bool:
    """Return whether two values match. Any word may stand where a secret did, since a replay lacks the secret."""
    if recorded == asked:
        return True
    if SCRUBBED not in recorded:
        return False
    around_secrets = [re.escape(part) for part in recorded.split(SCRUBBED)]
    return re.fullmatch(_WORD.join(around_secrets), asked) is not None


def _diff_lines(recorded: Leaves, asked: Leaves, changed_paths: list[str]) -> Iterator[str]:
    for path in changed_paths[:_MOST_CHANGES_SHOWN]:
        old = recorded.get(path, "")
        new = asked.get(path, "")
        shared = os.path.commonprefix([old, new])  # noqa: RUF071  # Not paths.
        start = max(0, len(shared) - _EXCERPT_LEAD)
        yield f"  {path}"
        if old:
            yield f"    - {_excerpt(old, start)}"
        if new:
            yield f"    + {_excerpt(new, start)}"
    not_shown = len(changed_paths) - _MOST_CHANGES_SHOWN
    if not_shown > 0:
        yield f"  and {not_shown} more"


def _excerpt(text: str, start: int) -> str:
    end = start + _EXCERPT_LENGTH
    excerpt = text[start:end]
    if start > 0:
        excerpt = "…" + excerpt
    if end < len(text):
        excerpt += "…"
    return excerpt
