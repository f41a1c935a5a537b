"""Keeps what default factories made the first time for a call, since that is what a reviewer is shown.

A value is stored as a note, and given back as an argument whenever its factory would make another.
"""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from toolcall._internal.json import JSON
from toolcall.tools import ToolArgumentError
from toolcall.tools.execution import ResolvedArguments
from toolcall.tools.resolved import for_comparison, for_display, innermost_at, to_plain, with_value
from toolcall.tools.schema import Path

from ..hooks.scope import RunHandle, current_scope
from ..threads.events import NoteWritten

_NOTE_OWNER = "defaults"


@dataclass
class Defaults:
    """What default factories have made for a call.

    Attributes:
        args: The call's arguments, with those of the values that would not be made again.
        is_stable: They would be the same if a wrapper changed the call a little differently.
    """

    args: JSON
    values: dict[Path, Any]
    is_stable: bool = True


class FirstDefaults:
    """The generated defaults of one call to one tool.

    Args:
        original: The arguments that the model gave.
    """

    def __init__(
        self, run: RunHandle, call_id: str, tool_name: str, original: JSON, resolve: Callable[[JSON], ResolvedArguments]
    ) -> None:
        self._run = run
        self._call_id = call_id
        self._tool_name = tool_name
        self._original = original
        self._resolve = resolve

    def for_args(self, args: JSON) -> Defaults:
        """Return the defaults of the call as it is now, perhaps after an edit or a wrapper's change."""
        generated = self._resolve(args).generated_defaults()
        if not generated:
            return Defaults(args, {})

        # A factory that always makes the same, such as `list`, is left to make it. A second run shows which do.
        again = self._resolve(args).generated_defaults()
        for_original = generated if args == self._original else self._generated_if_valid(self._original)
        is_approved_as_original = self._is_approved_as_original(args)
        own_digest = self._digest(args)
        original_digest = self._digest([self._original, self._part_number(args)])

        changing = {path: value for path, value in generated.items() if value != again.get(path)}
        can_be_kept = self._unchanged_by_conversion(args, changing)

        is_stable = True
        to_give_back = {}
        for path, value in generated.items():
            is_new_each_time = path in changing
            if is_new_each_time and path not in can_be_kept:
                continue
            # A value outlasts a change to the call only if no validator can have worked it out from what changed.
            is_id_or_time = is_new_each_time and isinstance(value, str | int | float)
            outlasts_change = is_id_or_time or is_approved_as_original or for_original.get(path) == value
            item = _item_around(args, path)
            made_for = original_digest + self._digest(item) if outlasts_change else own_digest
            if is_new_each_time and (not outlasts_change or item != _item_around(self._original, path)):
                is_stable = False

            first = self._first(path, made_for, value)
            if first != value or first != again.get(path):
                to_give_back[path] = first

        kept = self._unchanged_by_conversion(args, to_give_back)
        return Defaults(_with_values(args, kept), generated | kept, is_stable)

    def _is_approved_as_original(self, args: JSON) -> bool:
        """Without `strict_approval`, an approval covers what wrappers add. A reviewer's edit is another call."""
        is_edited = self._call_id in self._run.log.state.progress.vetoes
        return not self._run.is_strict and not is_edited and self._original.items() <= args.items()

    def _part_number(self, args: JSON) -> int:
        """A wrapper may make the call in parts, each of which needs a reference of its own."""
        scope = current_scope.get()
        if scope is None or scope.path.task != self._call_id or args == self._original:
            return 0
        return scope.result_count

    def _generated_if_valid(self, args: JSON) -> dict[Path, Any]:
        try:
            return self._resolve(args).generated_defaults()
        except ToolArgumentError:
            return {}

    def _unchanged_by_conversion(self, args: JSON, values: dict[Path, Any]) -> dict[Path, Any]:
        """Return those of `values` that can be given back. They are converted already, and must not be again."""
        if not values:
            return {}
        try:
            converted = self._resolve(_with_values(args, values)).plain(for_display)
        except ToolArgumentError:
            return {}
        fields = set(_fields_in(converted))
        return {path: value for path, value in values.items() if describe_field(path[-1], value) in fields}

    def _first(self, path: Path, made_for: str, value: Any) -> Any:
        """Return the default that is stored for this place, which is `value` if there was none."""
        key = json.dumps([self._call_id, self._tool_name, *path, made_for])
        log = self._run.log
        with log.lock:
            notes = log.state.notes["run"].get(_NOTE_OWNER, {})
            if key in notes:
                return notes[key]
            log.record(NoteWritten(_NOTE_OWNER, "run", key, value))
        return value

    def _digest(self, value: Any) -> str:
        return self._run.log.state.derive("defaults", json.dumps(to_plain(value, for_comparison), sort_keys=True))


def describe_field(name: str | int, value: Any) -> str:
    """Return a field as text, without its place, which a sort or an edit may change."""
    return json.dumps([name, value], sort_keys=True)


def _fields_in(plain: Any) -> Iterator[str]:
    if isinstance(plain, dict):
        for name, value in plain.items():
            yield describe_field(name, value)
            yield from _fields_in(value)
    elif isinstance(plain, list):
        for item in plain:
            yield from _fields_in(item)


def _with_values(args: JSON, values: dict[Path, Any]) -> JSON:
    for path, value in values.items():
        args = with_value(args, path, value)
    return args


def _item_around(args: JSON, path: Path) -> Any:
    """Return the part of a list that has the field at `path`, if any. An edit may put another in its place."""
    is_in_list = any(isinstance(step, int) for step in path)
    return innermost_at(args, path[:-1]) if is_in_list else None
