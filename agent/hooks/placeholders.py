"""Placeholders such as `<email_token:1>`, which stand for a value everywhere but inside a tool's function.

They belong to the thread, and not to the middleware that made them, so no deploy can make one mean something else.
"""

import re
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
_ENDS = re.compile(r"^[\W_]+|(?<![\W_])[\W_]+$")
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
    # Conversion may have changed a value's case, its spaces or its punctuation.
    by_value = {_essence(value): placeholder for placeholder, value in values.items()}
    longest_first = sorted(by_value, key=len, reverse=True)
    spellings = [r"[\W_]*".join(map(re.escape, essence)) for essence in longest_first]
    pattern = re.compile(rf"(?<!\w)(?:{'|'.join(spellings)})(?!\w)", re.IGNORECASE)

    # Two values may differ only in those, as "a.b@x.com" and "ab@x.com" do. Then the nearest spelling decides.
    trimmed = {_ENDS.sub("", value): placeholder for placeholder, value in values.items()}
    by_spelling = {value.lower(): placeholder for value, placeholder in trimmed.items()} | trimmed

    # What was written out beside the placeholder is another value, however like its own it looks.
    written_out = {_essence(found) for found in pattern.findall("\n".join(texts_in(args))) if found not in trimmed}

    def placeholder_for(match: re.Match[str]) -> str:
        found = match[0]
        if _essence(found) in written_out:
            return trimmed.get(found, found)
        if placeholder := by_spelling.get(found) or by_spelling.get(found.lower()):
            return placeholder
        similar = by_value.get(_essence(found))
        if similar is not None and _is_regrouped(found, values[similar]):
            return similar
        return HIDDEN if is_shown else found  # It is another value, but would give this one away.

    def hide(text: str) -> str:
        return pattern.sub(placeholder_for, text)

    concealed: JSON = rewrite(converted, hide)
    if not is_shown:
        return concealed
    untraced = values.keys() - _placeholders_in(concealed)
    with_all: JSON = _hider(untraced, [args])(concealed)
    return with_all


def _essence(value: str) -> str:
    return "".join(filter(str.isalnum, value.lower())) or value


def _is_regrouped(found: str, value: str) -> bool:
    """Return whether two texts differ only as a number's groups of digits may. In an address, a dot matters."""
    if "@" in value:
        return False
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

    def hide(value: Any) -> Any:
        if fields and isinstance(value, dict):
            return {key: field_hiders[key](item) if key in fields else item for key, item in value.items()}
        if items and isinstance(value, list):
            return list(map(hide_item, value))
        return HIDDEN

    return hide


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
