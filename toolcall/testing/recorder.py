"""Record and replay, at the transport, so that the real request builder and parser still run."""

import itertools
import os
import re
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import aclosing, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Literal

from .._internal.concurrency import sleep
from .._internal.json import encode, loads
from ..errors import ProviderError
from ..wire import Exchange as Items
from ..wire import Request, Response, Transport
from ..wire.http import safe_headers
from ..wire.transport import Interceptor, interceptors
from .fixture import Exchange, Failure, Fixture, FixtureError, load, save
from .matching import Matcher
from .scrubbing import Patterns, Scrubber, listed, map_text

Mode = Literal["replay", "once", "record"]

_GRACE_SECONDS = 1.0
# The retry number of this thread's or task's last request, and whether its next request is a retry of that.
_last_attempt = ContextVar("toolcall_last_attempt", default=(0, False))


class UnusedExchangeWarning(UserWarning):
    """A replay ended without asking for all that its fixture holds."""


@contextmanager
def recording(
    path: str | os.PathLike[str],
    mode: Mode = "replay",
    *,
    ignore: Patterns = (),
    scrub: Patterns = (),
    paced: bool = False,
    note: str = "",
) -> Iterator[None]:
    """Send every model call in this process, from any thread, through one fixture file while the block is open.

    Args:
        path: The fixture file.
        mode: `"replay"` needs no key and opens no socket. `"record"` calls the provider, and writes the file if the
            block ends without an exception. `"once"` records if the file is missing, and otherwise replays.
        ignore: Regular expressions for text that may differ between runs, such as a date.
        scrub: Exact strings, or compiled patterns, that must not be written. Credentials never are.
        paced: Replay with the waits that were recorded.
        note: Written into the file, to say how it was made.

    Raises:
        FixtureError: The file is missing or damaged, or cannot be written.
        FixtureMismatchError: From a model call whose request is not in the file.
    """
    if mode not in ("replay", "once", "record"):
        raise ValueError(f'mode is "replay", "once" or "record", not {mode!r}.')
    file, scrubber = Path(path).absolute(), Scrubber(scrub)
    ignored = [re.compile(pattern) for pattern in listed(ignore)]
    tape: _Recorder | _Player
    if mode == "record" or (mode == "once" and not file.exists()):
        tape = _Recorder(file, scrubber, note)
    else:
        tape = _Player(file, scrubber, Matcher(str(file), load(file).exchanges, ignored), paced)
    interceptors.append(tape)
    try:
        yield
    finally:
        interceptors.remove(tape)
    tape.finish()


class _Tape(Interceptor):
    def __init__(self, path: Path, scrubber: Scrubber) -> None:
        self.path, self.scrubber = path, scrubber

    def begin(self, request: Request, transport: Transport) -> Exchange:
        """An exchange that has only its request so far."""
        self.scrubber.learn(request, transport)
        last, again = _last_attempt.get()
        _last_attempt.set((retry := last + 1 if again else 0, False))
        target = {name: getattr(request, name) for name in ("provider", "wire", "model", "stream")}
        return Exchange(**target, retry=retry, request=loads(encode(request.body)), closed_early=True)

    async def pause(self, seconds: float, blocking: bool) -> None:
        _last_attempt.set((_last_attempt.get()[0], True))


class _Recorder(_Tape):
    def __init__(self, path: Path, scrubber: Scrubber, note: str) -> None:
        super().__init__(path, scrubber)
        self.note = note
        self.exchanges: list[Exchange] = []
        self.spoiled_by: Exception | None = None

    async def exchange(
        self, request: Request, live: Callable[[], Items], transport: Transport, blocking: bool
    ) -> Items:
        self.exchanges.append(exchange := self.begin(request, transport))
        since = time.monotonic()
        try:
            async with aclosing(live()) as items:
                async for item in items:
                    _keep(exchange, item, _milliseconds(since))
                    yield item
                    since = time.monotonic()
            exchange.closed_early = False
        except Exception as error:
            if isinstance(error, ProviderError) and error.kind != "authentication":
                exchange.failure = Failure(kind=error.kind, message=str(error), retryable=error.retryable)
                exchange.closed_early = False
            else:  # No key, or no SDK: a fact about this computer, which must not replace a good recording.
                self.spoiled_by = error
            raise
        finally:
            if exchange.failure or exchange.closed_early:
                exchange.waits_ms.append(_milliseconds(since))

    async def pause(self, seconds: float, blocking: bool) -> None:
        await sleep(seconds, blocking)
        await super().pause(seconds, blocking)

    def finish(self) -> None:
        if self.spoiled_by:
            problem = self.scrubber.value(str(self.spoiled_by))
            raise FixtureError(f"The fixture {self.path} was not written, as a call could not be made: {problem}")
        # Only now, when every model's credentials are known and every stream is whole.
        save(self.path, Fixture(note=self.note, exchanges=[_scrubbed(each, self.scrubber) for each in self.exchanges]))


class _Player(_Tape):
    def __init__(self, path: Path, scrubber: Scrubber, matcher: Matcher, paced: bool) -> None:
        super().__init__(path, scrubber)
        self.matcher, self.paced = matcher, paced

    async def exchange(
        self, request: Request, live: Callable[[], Items], transport: Transport, blocking: bool
    ) -> Items:
        exchange = self.matcher.take(_scrubbed(self.begin(request, transport), self.scrubber))
        waits = itertools.chain((ms / 1000 for ms in exchange.waits_ms), itertools.repeat(0.0))
        items: list[Response | list[object]] = [[event] for event in exchange.events or ()]
        if exchange.status is not None:
            items.insert(0, Response(exchange.status, exchange.headers, exchange.body, exchange.events is not None))
        for item in items:
            await self._wait(next(waits), blocking)
            yield item
        if failure := exchange.failure:
            await self._wait(next(waits), blocking)
            raise ProviderError(failure.message, failure.kind, retryable=failure.retryable)
        if exchange.closed_early:
            if not blocking:  # A timeout or another task may be about to cancel this one, as it did then.
                await sleep(next(waits) + _GRACE_SECONDS, blocking)
            raise self.matcher.mismatch("the recorded caller left this reply early, and this one reads on.")

    async def _wait(self, seconds: float, blocking: bool) -> None:
        if self.paced or not blocking:  # Other tasks get a turn, as they would during a read.
            await sleep(seconds if self.paced else 0, blocking)

    def finish(self) -> None:
        if unused := [str(number + 1) for number in self.matcher.unused]:
            warnings.warn(
                f"The fixture {self.path} has {len(unused)} unused exchange(s): number {', '.join(unused)}. "
                "If the calls are gone for good, record it again.",
                UnusedExchangeWarning,
                stacklevel=4,
            )


def _keep(exchange: Exchange, item: Response | list[object], waited: int) -> None:
    """Add copies, as a decoder may change what it is given."""
    if isinstance(item, Response):
        exchange.status, exchange.headers = item.status, safe_headers(item.headers)
        exchange.body, exchange.events = map_text(item.body, str), [] if item.streamed else None
        exchange.closed_early = item.streamed
        exchange.waits_ms.append(waited)
    elif item and exchange.events is not None:
        exchange.events += map_text(item, str)
        exchange.waits_ms += [waited] + [0] * (len(item) - 1)


def _scrubbed(exchange: Exchange, scrubber: Scrubber) -> Exchange:
    clean = {name: scrubber.value(getattr(exchange, name)) for name in ("model", "request", "headers", "body")}
    if exchange.events:
        clean["events"] = scrubber.events(exchange.events)
    if failure := exchange.failure:
        clean["failure"] = failure.model_copy(update={"message": scrubber.value(failure.message)})
    return exchange.model_copy(update=clean)


def _milliseconds(since: float) -> int:
    return round((time.monotonic() - since) * 1000)
