"""The errors that a run raises. Any exception that ends a run has the state so far as `agent_state`."""

from toolcall.tools import OutcomeUnknownError


class GraphRecursionError(RecursionError):
    """The run took more model and tool steps than `recursion_limit` allows."""


class InvalidToolCallsError(RuntimeError):
    """Too many replies in a row had only invalid tool calls."""


class EmptyReplyError(RuntimeError):
    """The model reached its token limit before it wrote any text or call."""


class InvalidUpdateError(ValueError):
    """A state update cannot be applied."""


class ToolTimeoutError(OutcomeUnknownError, TimeoutError):
    """An idempotent tool ran out of time. A wrapper may retry it. Otherwise the model gets an error result."""


class ResumeError(ValueError):
    """An answer to a pause was refused. Nothing was stored, so a corrected one can be sent."""


class RunCancelledError(OutcomeUnknownError):
    """A tool or a hook has run an agent, which needed a tool after their thread had been cancelled.

    The code that this stops may have had effects, so no wrapper can make a plain failure of it, or retry it.
    """


class NoCheckpointerError(RuntimeError):
    """A run paused, but its agent has no checkpointer from which to resume it."""


class ThreadBusyError(RuntimeError):
    """Another run holds this thread's lock, or has taken the lock from this run."""


class ThreadStoreError(RuntimeError):
    """The database of a saver or a store cannot be read or written. It is left as it was."""


class DamagedDataError(ThreadStoreError):
    """What a database holds was fetched but cannot be read, so trying again will not help."""


class ThreadMismatchError(RuntimeError):
    """What a thread has stored cannot be matched with certainty to the code that is running. Nothing was guessed."""
