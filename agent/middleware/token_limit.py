"""Limits the tokens that an agent uses."""

from typing import Any

from toolcall._internal.json import JSON

from ..hooks.guards import require_at_work
from ..hooks.middleware import inline
from ..hooks.runtime import Runtime
from ._limits import Limit
from .errors import LimitExceededError, TokenLimitExceededError


class TokenLimitMiddleware(Limit):
    """Makes no further model call once the reported `total_tokens` add up to a limit. The last call may exceed it.

    Replies that a wrapper discards count too, as do summaries, tool selection and any other `runtime.ask`.

    Args:
        thread_limit: The tokens for a thread.
        run_limit: The tokens for one input, across its pauses.
        exit_behavior: `"end"` finishes with a reply that names the limit; `"error"` raises `TokenLimitExceededError`.
    """

    _subject = "Token"
    _error_type = TokenLimitExceededError

    @inline
    def on_usage(self, usage: JSON, runtime: Runtime[Any]) -> None:
        """Count the tokens that a model call used."""
        self._add_to_counts(runtime, usage["total_tokens"])

    def _reason_to_stop(self, runtime: Runtime[Any]) -> LimitExceededError | None:
        require_at_work(self, "before_model", "on_usage")
        return self._limit_error(runtime)
