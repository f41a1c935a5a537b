"""Asks for the rest of a reply that a provider hands over in several responses."""

from contextlib import aclosing
from dataclasses import replace

from .._internal.json import merged
from .._internal.mode import Mode
from ..errors import ProviderError
from ..wire import Exchange, Reply, Request, Response, Transport
from ..wire.failures import raise_for_status
from ..wire.transport import Interceptor, active_recording, check_still_active
from .retries import retry_delay, wait_to_retry

MAX_CONTINUATIONS = 16


class Continuations:
    """The exchanges that follow the first one of a reply.

    Attributes:
        count: How many have been started.
    """

    def __init__(
        self, transport: Transport, request: Request, max_retries: int, mode: Mode, interceptor: Interceptor | None
    ) -> None:
        self.count = 0
        self._transport = transport
        self._request = request
        self._max_retries = max_retries
        self._mode = mode
        self._interceptor = interceptor  # The recording or guard that a stream was made in.

    def next_exchange(self, reply: Reply) -> Exchange | None:
        """Return the exchange that carries on with `reply`, or `None` if the reply stays as it is."""
        if not reply.continuation or self.count >= MAX_CONTINUATIONS:
            return None
        body = merged(self._request.body, reply.continuation)
        if body == self._request.body:  # The provider has made no progress.
            return None
        request = replace(self._request, body=body)
        recording = active_recording()
        if recording is not None and not recording.can_answer(request, self._transport):
            return None  # A reply that ended here when it was recorded ends here in the replay.
        self._request = request
        self.count += 1
        reply.reopen()
        return self._exchange()

    async def _exchange(self) -> Exchange:
        """Send the request, and retry it alone for as long as nothing of its answer has been read."""
        retry_count = 0
        while True:
            check_still_active(self._interceptor)
            has_answered = False
            try:
                async with aclosing(self._transport.exchange(self._request, self._mode.blocking)) as exchange:
                    async for item in exchange:
                        if isinstance(item, Response):
                            raise_for_status(item)
                        has_answered = True
                        yield item
                return
            except ProviderError as error:
                delay = retry_delay(error, retry_count, self._max_retries, self._request.deadline)
                if has_answered or delay is None:
                    raise
            retry_count += 1
            await wait_to_retry(delay, self._mode)
