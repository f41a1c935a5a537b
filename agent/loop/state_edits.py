"""An edit of the state that takes a started call out of the conversation, under `strict_approval`."""

from toolcall._internal.json import JSON
from toolcall.tools.base import UNKNOWN

from ..hooks.requests import correction
from ..hooks.scope import RunHandle


def accounting_for_started_calls(run: RunHandle, update: JSON) -> JSON:
    """Return `update` with a note for the model on each unfinished call that it removes.

    Raises:
        ValueError: It puts a new call in the place of one, which would run as if nothing had happened.
    """
    state = run.log.state
    progress = state.progress
    if not run.is_strict or not progress.attempts:
        return update
    before = {call["id"]: call["name"] for call in state.open_calls()}
    after = {call["id"] for call in state.open_calls_after(update)}
    closed = [call_id for call_id in before if call_id in progress.attempts and call_id not in after]
    if closed and not after <= before.keys():
        raise ValueError(
            f"The call {closed[0]!r} has been started, so a new call in its place might repeat what it did. "
            "To change it, keep its id. To give it up, send the thread a new message."
        )

    kept = state.call_ids_after(update)
    notes = []
    for call_id in closed:
        if call_id in kept or call_id in progress.results:
            continue  # It has a result, or history repair gives it one.
        note = correction(f"An earlier call to {before[call_id]} did not finish, and has been removed. {UNKNOWN}")
        note.id = state.derive("removed", call_id)
        notes.append(note)
    return {**update, "messages": [*update["messages"], *notes]} if notes else update
