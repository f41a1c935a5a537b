"""The retry loop that models and tools share."""

import math
import random
from collections.abc import Callable
from typing import Any, Literal

from toolcall import ProviderError

from ..hooks.middleware import AgentMiddleware
from ..hooks.runtime import Runtime
from ._settings import ErrorTest, earlier, error_predicate, one_of, whole
from .errors import NOT_FAILURES

OnFailure = Literal["continue", "error", "return_message", "raise"] | Callable[[Exception], Any]
_RENAMED_ON_FAILURE = {"raise": "error", "return_message": "continue"}


def is_recoverable(error: BaseException | None) -> bool:
    """Return whether the loop or a summarizer can recover from `error`. If so, it must reach them."""
    return isinstance(error, ProviderError) and error.kind in ("malformed_tool_call", "context_overflow")


def model_errors(error: Exception) -> list[Exception]:
    """Return the failure of each model that a fallback tried before it raised `error`."""
    return getattr(error, "model_errors", [error])


def failure_text(subject: str, error: Exception, attempts: int) -> str:
    """Return a sentence that says what failed, and how."""
    noun = "attempt" if attempts == 1 else "attempts"
    return f"{subject} failed after {attempts} {noun} with {type(error).__name__}: {error}"


class Retrying(AgentMiddleware[Any, Any]):
    """The base class of the retry middleware. `ModelRetryMiddleware` describes the settings."""

    def __init__(
        self,
        *,
        max_retries: int = 2,
        retry_on: ErrorTest | None = None,
        on_failure: OnFailure = "continue",
        backoff_factor: float = 2.0,
        initial_delay: float = 1.0,
        max_delay: float = 60.0,
        jitter: bool = True,
    ) -> None:
        self.backoff_factor = _non_negative("backoff_factor", backoff_factor)
        self.initial_delay = _non_negative("initial_delay", initial_delay)
        self.max_delay = _non_negative("max_delay", max_delay)
        self.jitter = jitter
        self.on_failure = _validated_on_failure(on_failure)
        self.max_retries = whole("max_retries", max_retries)
        self.retry_on = None if retry_on is None else error_predicate("retry_on", retry_on)

    async def _call_with_retries(self, request: Any, handler: Callable[..., Any]) -> Any:
        runtime = request.runtime
        backoff = self.initial_delay
        attempts = 0
        while True:
            attempts += 1
            effects_before = self._effect_count(request)
            try:
                return await handler(request)
            except NOT_FAILURES:
                raise
            except Exception as error:
                retryable = await self._retryable_failures(error, runtime)
                minimum_delay = self._minimum_delay(retryable)
                is_repeatable = self._effect_count(request) == effects_before and self._is_repeatable(request, error)
                if attempts > self.max_retries or minimum_delay is None or not is_repeatable:
                    if self.on_failure == "error" or is_recoverable(error) or error not in retryable:
                        raise
                    text = await self._on_failure_text(error, runtime)
                    return self._failure_result(request, error, attempts, text, is_repeatable)

            delay = max(self._backoff_delay(backoff), minimum_delay)
            if delay:
                await runtime.sleep(delay)
            backoff *= self.backoff_factor or 1

    async def _retryable_failures(self, error: Exception, runtime: Runtime[Any]) -> list[Exception]:
        """Return the failures behind `error` that the settings say to retry."""
        retryable = []
        for failure in self._failures_behind(error):
            if await self._is_retryable(failure, runtime):
                retryable.append(failure)
        return retryable

    async def _is_retryable(self, error: Exception, runtime: Runtime[Any]) -> bool:
        if self.retry_on is not None:
            return bool(await runtime.call(self.retry_on, error))
        if isinstance(error, ProviderError):
            return error.retryable
        return True

    def _minimum_delay(self, failures: list[Exception]) -> float | None:
        """Return the wait that the providers ask for, or `None` if no failure can be retried within `max_delay`."""
        requested = map(_retry_after, failures)
        acceptable = [seconds for seconds in requested if seconds <= self.max_delay]
        return max(acceptable, default=None)

    def _backoff_delay(self, backoff: float) -> float:
        delay = min(backoff, self.max_delay)
        if self.jitter:
            delay *= random.uniform(0.75, 1.25)
        return min(delay, self.max_delay)

    async def _on_failure_text(self, error: Exception, runtime: Runtime[Any]) -> str | None:
        if not callable(self.on_failure):
            return None
        text: str | None = await runtime.call(self.on_failure, error)
        return text

    def _failures_behind(self, error: Exception) -> list[Exception]:
        """Return every failure that `error` stands for. A retry is worthwhile if it could fix any of them."""
        return [error]

    def _effect_count(self, request: Any) -> int:
        """Return a number that rises whenever a part of the call takes effect."""
        return 0

    def _is_repeatable(self, request: Any, error: Exception) -> bool:
        """Return whether it is safe to make the call again."""
        return True

    def _failure_result(
        self, request: Any, error: Exception, attempts: int, text: str | None, is_repeatable: bool
    ) -> Any:
        """Return the result to use when no retries are left. `text` comes from an `on_failure` function."""
        raise NotImplementedError


def _non_negative(setting: str, value: float) -> float:
    if not isinstance(value, int | float) or not 0 <= value < math.inf:
        raise ValueError(f"{setting} must be a number, 0 or more, not {value!r:.80}.")
    return value


def _validated_on_failure(on_failure: OnFailure) -> str | Callable[[Exception], Any]:
    if callable(on_failure):
        return on_failure
    if isinstance(on_failure, str) and on_failure in _RENAMED_ON_FAILURE:
        new_name = _RENAMED_ON_FAILURE[on_failure]
        earlier(f"on_failure={on_failure!r}", repr(new_name), stacklevel=4)
        return new_name
    return one_of("on_failure", on_failure, "continue", "error")


def _retry_after(error: Exception) -> float:
    if isinstance(error, ProviderError):
        return error.retry_after or 0
    return 0
