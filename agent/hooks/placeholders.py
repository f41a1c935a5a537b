"""Placeholders such as `<email_token:1>`, which stand for a value everywhere but inside a tool's function.

They belong to the thread, and not to the middleware that made them, so no deploy can make one mean something else.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, TypeVar

from toolcall._internal.json import JSON
from toolcall.tools.resolved import HIDDEN

from ..threads.events import NoteWritten
from .scope import RunHandle
from .texts import has_colliding_keys, rewrite, texts_in, with_classes_of

T = TypeVar("T")

_OWNER = "placeholders"
_GROUPING = re.compile(r"[\s()+-]")
_MARK = "_token:"
_PLACEHOLDER = re.compile(r"<\w{1,48}_token:[\w-]{1,32}>")
# The form of those that a sub-agent makes for itself. Its log is gone when its call ends.
_FROM_SUBAGENT = re.compile(r"<\w+_token:[\w-]{8}-\d+>")


class Placeholders(Mapping[str, str | None]):
    """The value of each placeholder of one type. `None` marks one that came from elsewhere, and is only reserved.

    Attributes:
        caller: The tool call that new placeholders are made inside, if any. They must differ from the outer run's.
        lock: Hold it to read and then write as one action, since tool calls run concurrently.
    """

    def __init__(self, run: RunHandle, home: RunHandle, kind: str) -> None:
        self._run = run
        self._log = home.log
        self._opening = f"<{kind}{_MARK}"
        self.caller = home.called_from
        self.lock = home.log.lock

    def __getitem__(self, placeholder: str) -> str | None:
        return _look_up(self._run, placeholder)

    def __iter__(self) -> Iterator[str]:
        found: dict[str, None] = {}
        for notes in _all_notes(self._run):
            found |= dict.fromkeys(key for key in list(notes) if str(key).startswith(self._opening))
        return iter(found)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __setitem__(self, placeholder: str, value: str | None) -> None:
        self._log.record(NoteWritten(_OWNER, "thread", placeholder, value))

    @property
    def version(self) -> int:
        """A number that grows by one with each new placeholder, and is cheap to read."""
        return sum(map(len, _all_notes(self._run)))


def obstacle_to_revealing(run: RunHandle, args: JSON) -> str | None:
    """Return why the real values cannot be put into `args`, if they cannot."""
    values = _values_for(run, args)
    for placeholder, value in values.items():
        if value is None:
            return f"no value is known for {placeholder}"
    if values and has_colliding_keys(args, partial(reveal, run)):
        return "two keys of one object stand for the same value"
    return None


def reveal(run: RunHandle, value: T) -> T:
    """Return `value` with the real values that `run` has in place of its placeholders."""
    if not any(_all_notes(run)):  # Nearly every run, so this is kept cheap.
        return value
    values = _values_for(run, texts_in(value))
    if not values:
        return value

    def restore(text: str) -> str:
        return _PLACEHOLDER.sub(lambda match: values.get(match[0]) or match[0], text)

    revealed: T = with_classes_of(value, rewrite(value, restore))
    return revealed


def conceal(run: RunHandle, converted: JSON, args: JSON, *, is_shown: bool = True) -> JSON:
    """Return `converted`, which was made from the revealed `args`, with their placeholders back in it.

    Args:
        is_shown: It will be stored or shown, so a value that conversion has made unrecognizable is hidden too.
    """
    values = {placeholder: value for placeholder, value in _values_for(run, args).items() if value}
    if not values:
        return converted
    concealed: JSON = rewrite(converted, _Concealer(values, args, is_shown).conceal)
    if not is_shown:
        return concealed
    # They are counted, since one may be converted as a payee and left alone in a memo.
    lost = Counter(_placeholders_in(args)) - Counter(_placeholders_in(concealed))
    untraced = values.keys() & lost.keys()
    with_all: JSON = _hider(untraced, [args])(concealed)
    return with_all


class _Concealer:
    """Finds values in a text, also where conversion has changed their case, their spaces or their punctuation.

    Args:
        values: By their placeholders.
        args: The arguments as they were given.
    """

    def __init__(self, values: Mapping[str, str], args: JSON, is_shown: bool) -> None:
        self._values = values
        self._is_shown = is_shown
        self._placeholders = {value: placeholder for placeholder, value in values.items()}

        longest_first = sorted(values.values(), key=len, reverse=True)
        exact = "|".join(map(re.escape, longest_first))
        similar = "|".join(r"[\W_]*".join(map(re.escape, _essence(value))) for value in longest_first)
        self._pattern = re.compile(rf"(?<!\w)(?:{exact}|(?i:{similar}))(?!\w)")
        # What was written out beside a placeholder is another value, however like its own it looks.
        found = self._pattern.findall("\n".join(texts_in(args)))
        self._written_out = {_essence(text) for text in found if text not in self._placeholders}

    def conceal(self, text: str) -> str:
        """Return `text` with a placeholder only where it has that very value."""
        return self._pattern.sub(self._replacement, text)

    def _replacement(self, match: re.Match[str]) -> str:
        found = match[0]
        if found in self._placeholders:
            return self._placeholders[found]
        if _essence(found) in self._written_out:
            return found
        same = [placeholder for placeholder, value in self._values.items() if _is_respelled(found, value)]
        if len(same) == 1:
            return same[0]
        return HIDDEN if self._is_shown else found  # It is another value, but would give one away.


def _essence(value: str) -> str:
    return "".join(filter(str.isalnum, value.lower())) or value


def _is_respelled(found: str, value: str) -> bool:
    """Return whether two texts differ only in case, or as a number's groups of digits may."""
    if "@" in value:
        return found.lower() == value.lower()
    return _GROUPING.sub("", found).lower() == _GROUPING.sub("", value).lower()


def _hider(untraced: set[str], sources: list[Any]) -> Callable[[Any], Any]:
    """Return a function that hides the parts of a value that may have been made from an `untraced` placeholder.

    Args:
        sources: What the value may have been made from. Conversion may reorder a list, so an item has them all.
    """
    if untraced.isdisjoint(_placeholders_in(sources)):
        return lambda value: value

    fields: dict[str, list[Any]] = {}
    items: list[Any] = []
    for source in sources:
        if isinstance(source, dict):
            for key, field in source.items():
                fields.setdefault(key, []).append(field)
        elif isinstance(source, list):
            items += source
    field_hiders = {key: _hider(untraced, field_sources) for key, field_sources in fields.items()}
    hide_item = _hider(untraced, items)

    has_untraced_keys = not untraced.isdisjoint(_placeholders_in(list(fields)))

    def hide_fields(value: dict[str, Any]) -> dict[str, Any]:
        shown = {}
        for key, item in value.items():
            if key in fields:
                shown[key] = field_hiders[key](item)
            elif has_untraced_keys and not _placeholders_in(key):
                shown[f"{HIDDEN} ({len(shown) + 1})"] = item
            else:
                shown[key] = item
        return shown

    def hide(value: Any) -> Any:
        if fields and isinstance(value, dict):
            return hide_fields(value)
        if items and isinstance(value, list):
            return list(map(hide_item, value))
        is_traced = isinstance(value, str) and not untraced.isdisjoint(_placeholders_in(value))
        return value if is_traced else HIDDEN

    return hide


def has_placeholder(text: str) -> bool:
    """Return whether any part of `text` has the form of a placeholder."""
    return _PLACEHOLDER.search(text) is not None


def _placeholders_in(value: Any) -> list[str]:
    return _PLACEHOLDER.findall("\n".join(texts_in(value)))


def _values_for(run: RunHandle, args: Any) -> dict[str, str | None]:
    """Return the value of each placeholder in `args`, or `None` for one that has none."""
    if _MARK not in repr(args):  # Nearly every call, so this is kept cheap.
        return {}
    values = {}
    for placeholder in _placeholders_in(args):
        try:
            values[placeholder] = _look_up(run, placeholder)
        except KeyError:
            # If no middleware has taken it for a placeholder, it is just text.
            if _FROM_SUBAGENT.fullmatch(placeholder) or _is_of_known_type(run, placeholder):
                values[placeholder] = None
    return values


def _is_of_known_type(run: RunHandle, placeholder: str) -> bool:
    first_of_type = f"{placeholder.rpartition(':')[0]}:1>"
    return any(first_of_type in notes for notes in _all_notes(run))


def _look_up(run: RunHandle, placeholder: str) -> str | None:
    entries = [notes[placeholder] for notes in _all_notes(run) if placeholder in notes]
    if not entries:
        raise KeyError(placeholder)
    values = {str(entry) for entry in entries if entry is not None}
    # An earlier release could give one placeholder two values. Neither can be trusted.
    return values.pop() if len(values) == 1 else None


def _all_notes(run: RunHandle) -> Iterator[JSON]:
    """Yield every owner's thread notes, since an earlier release kept placeholders under their middleware's name."""
    for each in run.lineage():
        yield from list(each.log.state.notes["thread"].values())
