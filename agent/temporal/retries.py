"""Which errors of a run are worth another attempt. None repeats a side effect: the thread's log decides that."""

from enum import Enum, auto

from temporalio.service import RPCError

from toolcall import ProviderError

from ..errors import (
    DamagedDataError,
    EmptyReplyError,
    InvalidToolCallsError,
    ThreadBusyError,
    ThreadMismatchError,
    ThreadStoreError,
)
from ..middleware import RunStoppedError

# Refused inputs, limits, and mistakes in code. `ResumeError` is a `ValueError`.
_HOPELESS = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    DamagedDataError,
    EmptyReplyError,
    ImportError,
    InvalidToolCallsError,
    LookupError,
    NameError,
    NotImplementedError,
    RecursionError,
    RunStoppedError,
    ThreadMismatchError,
    TypeError,
    ValueError,
)


class Retry(Enum):
    """How often an error is retried."""

    NEVER = auto()
    UP_TO_LIMIT = auto()
    UNTIL_IT_PASSES = auto()


def retry_for(error: BaseException) -> Retry:
    """Return how often a run that has raised `error` is tried again."""
    if isinstance(error, ProviderError):
        return Retry.UP_TO_LIMIT if error.retryable else Retry.NEVER
    if isinstance(error, _HOPELESS):
        return Retry.NEVER
    # These say nothing about the run, and giving up would lose an input that was accepted.
    if isinstance(error, ThreadBusyError | ThreadStoreError | RPCError):
        return Retry.UNTIL_IT_PASSES
    return Retry.UP_TO_LIMIT
