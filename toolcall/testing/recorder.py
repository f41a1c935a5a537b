"""Lets model calls go live, and writes them to a fixture."""

import os
import time
from collections.abc import Callable
from contextlib import aclosing
from pathlib import Path

from .._internal.mode import Mode
from ..errors import ProviderError
from ..wire import Exchange as LiveExchange
from ..wire import Request, Response, Transport
from ..wire.http import safe_headers
from ..wire.transport import Recording
from .attempts import exchange_for, expect_retry, start_exchange
from .fixture import Exchange, Failure, Fixture, FixtureError, save
from .matching import Matcher
from .scrubbing import Scrubber, copy_json
from .timings import with_earlier_waits


class Recorder(Recording):
    """Keeps every exchange in memory until `finish` writes them. `earlier` holds those of the file that it replaces."""

    def __init__(self, path: Path, scrubber: Scrubber, note: str, earlier: Matcher, paced: bool) -> None:
        self._path = path
        self._scrubber = scrubber
        self._note = note
        self._earlier = earlier
        self._paced = paced
        self._owner_pid = os.getpid()
        self.exchanges: list[Exchange] = []
        self._local_error: Exception | None = None

    def exchange(
        self, request: Request, live: Callable[[], LiveExchange], transport: Transport, mode: Mode
    ) -> LiveExchange:
        """Answer from the provider."""
        self._scrubber.learn(request, transport)
        return self.record(request, start_exchange(request).retry, live)

    def keep(self, exchange: Exchange) -> None:
        """Add an exchange that was recorded before."""
        self.exchanges.append(exchange)

    async def record(self, request: Request, retry: int, live: Callable[[], LiveExchange]) -> LiveExchange:
        """Pass on the live reply as it arrives, and keep a copy."""
        exchange = exchange_for(request, retry)
        self.exchanges.append(exchange)
        waiting_since = time.monotonic()
        try:
            async with aclosing(live()) as items:
                async for item in items:
                    waited_ms = _milliseconds_since(waiting_since)
                    if isinstance(item, Response):
                        _keep_response(exchange, item, waited_ms)
                    else:
                        _keep_events(exchange, item, waited_ms)
                    yield item
                    waiting_since = time.monotonic()
            exchange.closed_early = False
        except Exception as error:
            self._keep_error(exchange, error)
            raise
        finally:
            if exchange.failure or exchange.closed_early:
                exchange.waits_ms.append(_milliseconds_since(waiting_since))

    async def pause(self, seconds: float, mode: Mode) -> None:
        """Wait before a retry, as the provider is real."""
        await super().pause(seconds, mode)
        expect_retry()

    def finish(self) -> None:
        """Write the file. Raises `FixtureError` if a call could not be made."""
        if os.getpid() != self._owner_pid:
            return  # A forked child would replace its parent's file with a part of it.
        if self._local_error:
            problem = self._scrubber.value(str(self._local_error))
            raise FixtureError(f"The fixture {self._path} was not written, as a call could not be made: {problem}")
        # Scrubbed only now, when every model's credentials are known and every stream is whole.
        exchanges = [self._scrubber.exchange(exchange) for exchange in self.exchanges]
        exchanges = [with_earlier_waits(exchange, self._earlier, self._paced) for exchange in exchanges]
        save(self._path, Fixture(note=self._note, exchanges=exchanges))

    def _keep_error(self, exchange: Exchange, error: Exception) -> None:
        if isinstance(error, ProviderError) and error.kind != "authentication":
            exchange.failure = Failure(kind=error.kind, message=str(error), retryable=error.retryable)
            exchange.closed_early = False
        else:
            # No key, or no SDK: a fact about this computer, which must not replace a good recording.
            self._local_error = error


def _keep_response(exchange: Exchange, response: Response, waited_ms: int) -> None:
    exchange.status = response.status
    exchange.headers = safe_headers(response.headers)
    exchange.body = copy_json(response.body)  # A decoder may change what it is given.
    exchange.events = [] if response.streamed else None
    exchange.closed_early = response.streamed
    exchange.waits_ms.append(waited_ms)


def _keep_events(exchange: Exchange, events: list[object], waited_ms: int) -> None:
    if not events or exchange.events is None:
        return
    exchange.events += copy_json(events)
    # They arrived together, so only the first was waited for.
    exchange.waits_ms.append(waited_ms)
    exchange.waits_ms += [0] * (len(events) - 1)


def _milliseconds_since(start: float) -> int:
    return round((time.monotonic() - start) * 1000)
