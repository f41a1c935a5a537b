"""What retrying a model and retrying a tool have in common."""

import math
import random
from collections.abc import Callable
from typing import Any, Literal

from toolcall import ProviderError

from ..hooks.middleware import AgentMiddleware
from ..hooks.runtime import Runtime
from ._settings import ErrorTest, earlier, error_test, one_of, whole
from .errors import NOT_FAILURES

OnFailure = Literal["continue", "error", "return_message", "raise"] | Callable[[Exception], Any]
_EARLIER = {"raise": "error", "return_message": "continue"}


def is_mendable(error: BaseException | None) -> bool:
    """Whether the loop or a summarizer can put this right, so that it must reach them."""
    return isinstance(error, ProviderError) and error.kind in ("malformed_tool_call", "context_overflow")


def model_errors(error: Exception) -> list[Exception]:
    """The failure of each model that a fallback tried before it raised `error`."""
    return getattr(error, "model_errors", [error])


class Retrying(AgentMiddleware[Any, Any]):
    """The settings and the waiting. `ModelRetryMiddleware` describes them."""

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
        delays = {"backoff_factor": backoff_factor, "initial_delay": initial_delay, "max_delay": max_delay}
        for setting, value in delays.items():
            if not (isinstance(value, int | float) and 0 <= value < math.inf):
                raise ValueError(f"{setting} must be a number, 0 or more, not {value!r:.80}.")
        if isinstance(on_failure, str) and on_failure in _EARLIER:
            earlier(f"on_failure={on_failure!r}", repr(_EARLIER[on_failure]))
            on_failure = _EARLIER[on_failure]  # type: ignore[assignment]
        self.on_failure = on_failure if callable(on_failure) else one_of("on_failure", on_failure, "continue", "error")
        self.max_retries = whole("max_retries", max_retries)
        self.retry_on = None if retry_on is None else error_test("retry_on", retry_on)
        self.backoff_factor, self.initial_delay, self.max_delay = backoff_factor, initial_delay, max_delay
        self.jitter = jitter

    async def _try(self, request: Any, handler: Callable[..., Any]) -> Any:
        runtime, attempts, backoff = request.runtime, 0, self.initial_delay
        while True:
            attempts += 1
            try:
                return await handler(request)
            except NOT_FAILURES:
                raise
            except Exception as error:
                covered = [failure for failure in self._failures(error) if await self._covers(failure, runtime)]
                asks = [(failure.retry_after or 0) if isinstance(failure, ProviderError) else 0 for failure in covered]
                asked = max((seconds for seconds in asks if seconds <= self.max_delay), default=None)
                if attempts > self.max_retries or asked is None or not self._is_repeatable(request, error):
                    if self.on_failure == "error" or is_mendable(error) or error not in covered:
                        raise
                    text = await runtime.call(self.on_failure, error) if callable(self.on_failure) else None
                    return self._stand_in(request, error, attempts, text)
            spread = random.uniform(0.75, 1.25) if self.jitter else 1
            if delay := max(min(min(backoff, self.max_delay) * spread, self.max_delay), asked):
                await runtime.sleep(delay)
            backoff *= self.backoff_factor or 1

    def _failures(self, error: Exception) -> list[Exception]:
        """All that `error` stands for. Another try is worth it if it could mend any of them."""
        return [error]

    async def _covers(self, error: Exception, runtime: Runtime[Any]) -> bool:
        if self.retry_on is None:
            return not isinstance(error, ProviderError) or error.retryable
        return bool(await runtime.call(self.retry_on, error))

    def _is_repeatable(self, request: Any, error: Exception) -> bool:
        return True

    def _stand_in(self, request: Any, error: Exception, attempts: int, text: str | None) -> Any:
        """What to give when the tries have run out. `text` is from an `on_failure` function."""
        raise NotImplementedError


def failure_text(subject: str, error: Exception, attempts: int) -> str:
    """Says what failed, and how."""
    return f"{subject} failed after {attempts} attempt{'s' * (attempts != 1)} with {type(error).__name__}: {error}"
