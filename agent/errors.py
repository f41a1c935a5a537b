"""The errors that a run raises. Any exception that ends a run has the state so far as `agent_state`."""

from toolcall.tools import OutcomeUnknownError


class GraphRecursionError(RecursionError):
    """The run took more model and tool steps than `recursion_limit` allows."""


class InvalidToolCallsError(RuntimeError):
    """Too many replies in a row had no call that could run."""


class InvalidUpdateError(ValueError):
    """A state update cannot be applied."""


class ToolTimeoutError(OutcomeUnknownError, TimeoutError):
    """An idempotent tool ran out of time. A wrapper may try it again; otherwise the model is told."""


class ResumeError(ValueError):
    """An answer to a pause was refused. Nothing was stored, so a corrected one can be sent."""


class NoCheckpointerError(RuntimeError):
    """A run paused that could never be resumed."""


class ThreadBusyError(RuntimeError):
    """Another run holds this thread, or has taken it from this one."""


class ThreadStoreError(RuntimeError):
    """The thread database cannot be read or written. It is left as it was."""
