"""What a run returns."""

from toolcall._internal.json import JSON, omit

from ..threads.state import ThreadState
from ..threads.steps import TOOLS


def public_result(state: ThreadState) -> JSON:
    """Return the public state, with any pending questions or the mark of a cancellation."""
    values = state.current_values()
    if state.next_step == TOOLS:
        # An answer does not stand until the calls beside it have succeeded.
        values = omit(values, "structured_response")
    result = state.schema.public(values)
    if pending := state.progress.pending:
        result["__interrupt__"] = list(pending.values())
    if state.is_cancelled:
        result["__cancelled__"] = True
    return result
