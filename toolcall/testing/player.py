"""Answers model calls from a fixture."""

import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

from .._internal.mode import ASYNC, Mode
from ..errors import ProviderError
from ..wire import Exchange as LiveExchange
from ..wire import Request, Response, Transport
from ..wire.transport import Recording
from .attempts import exchange_for, expect_retry, start_exchange
from .fixture import Exchange
from .matching import Matcher
from .scrubbing import Scrubber

# How much later than in the recording an async caller may leave a reply.
_GRACE_SECONDS = 1.0


class UnusedExchangeWarning(UserWarning):
    """A replay ended without asking for all that its fixture holds."""


class Player(Recording):
    """Replays the exchanges that `matcher` finds. With `paced`, it waits as long as the recording did."""

    def __init__(self, path: Path, scrubber: Scrubber, matcher: Matcher, paced: bool) -> None:
        self._path = path
        self._scrubber = scrubber
        self._matcher = matcher
        self._paced = paced

    def exchange(
        self, request: Request, live: Callable[[], LiveExchange], transport: Transport, mode: Mode
    ) -> LiveExchange:
        """Answer from the fixture."""
        return self.play(self._matcher.take(self.start(request, transport)), mode)

    def start(self, request: Request, transport: Transport) -> Exchange:
        """Count an attempt, and return its request as a fixture would hold it."""
        self._scrubber.learn(request, transport)
        return self._scrubber.exchange(start_exchange(request))

    async def play(self, recorded: Exchange, mode: Mode) -> LiveExchange:
        """Yield the recorded reply, and end as the recorded exchange ended."""
        waits = (milliseconds / 1000 for milliseconds in recorded.waits_ms)
        for item in _items(recorded):
            await self._wait(next(waits, 0.0), mode)
            yield item

        last_wait = next(waits, 0.0)
        failure = recorded.failure
        if failure:
            await self._wait(last_wait, mode)
            raise ProviderError(failure.message, failure.kind, retryable=failure.retryable)
        if recorded.closed_early:
            if mode is ASYNC:  # A timeout or another task may be about to cancel this one, as it did then.
                await mode.sleep(last_wait + _GRACE_SECONDS)
            raise self._matcher.mismatch("the recorded caller left this reply early, and this one reads on.")

    async def pause(self, seconds: float, mode: Mode) -> None:
        """Skip the wait before a retry."""
        expect_retry()

    def can_answer(self, request: Request, transport: Transport) -> bool:
        """Return whether the fixture has this request."""
        self._scrubber.learn(request, transport)
        asked = self._scrubber.exchange(exchange_for(request))
        return self._matcher.holds(asked)

    def refusals(self, provider: str, model: str) -> list[ProviderError]:
        """Return the fixture's refusals by this model that can be learned from."""
        return self._matcher.refusals_by(provider, model)

    def finish(self) -> None:
        """Warn if some exchanges were never asked for."""
        numbers = [str(index + 1) for index in self._matcher.left_over()]
        if not numbers:
            return
        warnings.warn(
            f"The fixture {self._path} has {len(numbers)} unused exchange(s): number {', '.join(numbers)}. "
            "If the calls are gone for good, record it again.",
            UnusedExchangeWarning,
            stacklevel=4,  # Past `recording` and `contextmanager`, to the user's `with`.
        )

    async def _wait(self, seconds: float, mode: Mode) -> None:
        if self._paced:
            await mode.sleep(seconds)
        elif mode is ASYNC:
            await mode.sleep(0)  # Other tasks get a turn, as they would during a read.


def _items(exchange: Exchange) -> Iterator[Response | list[object]]:
    """Yield what the transport yielded: a response, if one came, and then the events one at a time."""
    if exchange.status is not None:
        yield Response(exchange.status, exchange.headers, exchange.body, streamed=exchange.events is not None)
    for event in exchange.events or ():
        yield [event]
