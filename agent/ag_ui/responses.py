"""The app's HTTP responses: a run's event stream, and errors."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import aclosing

from ag_ui import core
from ag_ui.encoder import EventEncoder
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.types import Message, Receive, Scope, Send

from toolcall._internal.json import JSON
from toolcall._internal.mode import ASYNC

from .events import EventStream

HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_ERROR_CODES = {403: "forbidden", 409: "conflict", 422: "invalid_input"}


class RunResponse(StreamingResponse):
    """Streams a run's events, and watches for the client to disconnect.

    The status is sent only once the thread has accepted the input. If the run fails before that, the response that
    `on_early_error` returns is sent instead.
    """

    def __init__(self, stream: EventStream, on_early_error: Callable[[Exception], Awaitable[Response]]) -> None:
        super().__init__((), headers={**HEADERS, "X-Accel-Buffering": "no"}, media_type="text/event-stream")
        self._stream = stream
        self._on_early_error = on_early_error
        self._encoder = EventEncoder()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Send the response, and return only when the run has stopped."""
        run = asyncio.create_task(self._run(scope, receive, send))
        disconnect = asyncio.create_task(self.listen_for_disconnect(receive))
        try:
            await asyncio.wait([run, disconnect], return_when=asyncio.FIRST_COMPLETED)
        finally:
            disconnect.cancel()
            self._stream.client_left = True
            # A cancelled tool would be left in doubt, so one that has started may finish.
            if not self._stream.running_calls:
                run.cancel()
            await asyncio.wait([run])
        if not run.cancelled():
            run.result()

    async def _run(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with aclosing(self._stream.events(ASYNC, raise_early=True)) as events:
            try:
                first_event = await anext(events)
            except Exception as error:
                response = await self._on_early_error(error)
                await response(scope, receive, send)
                return

            await self._send(send, {"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            await self._send_event(send, first_event)
            async for event in events:
                await self._send_event(send, event)
        await self._send(send, {"type": "http.response.body"})

    async def _send_event(self, send: Send, event: core.BaseEvent) -> None:
        body = self._encoder.encode(event).encode()
        await self._send(send, {"type": "http.response.body", "body": body, "more_body": True})

    async def _send(self, send: Send, message: Message) -> None:
        """Send a message unless the client has left."""
        if self._stream.client_left:
            return
        try:
            await send(message)
        except OSError:
            self._stream.client_left = True


def error_response(
    status: int,
    message: str,
    code: str | None = None,
    headers: Mapping[str, str] | None = None,
    metadata: JSON | None = None,
) -> Response:
    """Return a response whose body is a `RUN_ERROR` event."""
    event = core.RunErrorEvent(message=message, code=code or _ERROR_CODES.get(status), metadata=metadata)
    body = event.model_dump(mode="json", by_alias=True)
    all_headers = dict(HEADERS)
    all_headers.update(headers or {})
    return JSONResponse(body, status, all_headers)


async def handle_http_exception(request: Request, error: Exception) -> Response:
    """Answer an `HTTPException` in the same form as every other error."""
    assert isinstance(error, HTTPException)
    return error_response(error.status_code, str(error.detail), headers=error.headers)
