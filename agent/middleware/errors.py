"""The errors with which middleware stops a run on purpose."""

from collections.abc import Sequence
from typing import Any

from ..errors import NoCheckpointerError, ThreadBusyError, ThreadMismatchError, ThreadStoreError


class RunStoppedError(Exception):
    """Ends a run on purpose. No built-in middleware retries it, falls back from it or turns it into a message."""


class LimitExceededError(RunStoppedError):
    """A limit was reached. The counts are of what was allowed, and a limit that was not set is `None`."""

    def __init__(
        self,
        message: str,
        thread_count: int = 0,
        run_count: int = 0,
        thread_limit: int | None = None,
        run_limit: int | None = None,
    ) -> None:
        super().__init__(message)
        self.thread_count = thread_count
        self.run_count = run_count
        self.thread_limit = thread_limit
        self.run_limit = run_limit


class ModelCallLimitExceededError(LimitExceededError):
    """The run needed a model call that its limit does not allow."""


class ToolCallLimitExceededError(LimitExceededError):
    """A tool call was refused for being over the limit on `tool_name`, or on all tools if that is `None`."""

    tool_name: str | None = None


class TokenLimitExceededError(LimitExceededError):
    """The run needed a model call after its tokens were used up."""


class PIIDetectionError(RunStoppedError):
    """A blocked kind of value was found. The values are in `matches`, and never in the error's text."""

    def __init__(self, pii_type: str, matches: Sequence[Any] = ()) -> None:
        super().__init__(pii_type)
        self.pii_type = pii_type
        self.matches = list(matches)

    def __str__(self) -> str:
        return f"Blocked a message that holds {len(self.matches)} value(s) of the type {self.pii_type}."


NOT_FAILURES = (RunStoppedError, NoCheckpointerError, ThreadBusyError, ThreadMismatchError, ThreadStoreError)
"""The exceptions that every wrapper lets through, since they are not failures of the model or the tool."""
