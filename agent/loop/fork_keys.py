"""The state keys, other than `messages`, that a fork takes from its source."""

from toolcall._internal.json import JSON, omit

from ..threads.log import ThreadLog
from ..threads.schema import Reduced, StateSchema
from ..threads.timeline import Update

_ANSWER = "structured_response"


def with_edits(updates: list[Update], edits: list[JSON], schema: StateSchema) -> list[Update]:
    """Return the updates, followed by one for each edit of the keys."""
    extended = list(updates)
    for edit in edits:
        last = extended[-1]
        extended.append(Update(edit, schema.apply(last.keys, edit, set()), last.turn, last.is_finished))
    return extended


def key_updates(updates: list[Update], keeps_history: bool, log: ThreadLog) -> list[JSON]:
    """Return what the fork writes to the keys at each update. Without history, a key begins with its last value."""
    changes = [omit(update.values, "messages", _ANSWER) for update in updates]
    if not keeps_history:
        for key, value in updates[-1].keys.items():
            _write_once(key, _whole(key, value, log), changes, log)

    # A structured answer can lapse with no update, so only one that lasted to the end of its turn is written.
    turn_ends = {update.turn: update for update in (updates if keeps_history else updates[-1:])}
    for update, change in zip(updates, changes, strict=True):
        end = turn_ends.get(update.turn)
        if end is None or not end.is_finished or _ANSWER not in end.keys:
            continue
        if update.keys.get(_ANSWER) is end.keys[_ANSWER]:
            change[_ANSWER] = _whole(_ANSWER, end.keys[_ANSWER], log)
            del turn_ends[update.turn]
    return changes


def _whole(key: str, value: object, log: ThreadLog) -> object:
    return Reduced(value) if key in log.state.schema.reducers else value


def _write_once(key: str, value: object, changes: list[JSON], log: ThreadLog) -> None:
    """Put `value` in the first of the changes that has `key`, and take the key out of the others."""
    writers = [change for change in changes if key in change]
    if not writers:
        return
    try:
        log.check({key: value})
    except TypeError:  # Only a reducer's updates have to be storable. What it makes of them may be a `deque`.
        return
    writers[0][key] = value
    for change in writers[1:]:
        del change[key]
