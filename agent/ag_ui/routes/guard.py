"""Who may use which thread."""

from collections.abc import Callable
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request

from toolcall._internal.mode import ASYNC

MAX_THREAD_ID = 256


class Guard:
    """Asks the server's `authorize`."""

    def __init__(self, authorize: Callable[[Request, str], Any]) -> None:
        if not callable(authorize):
            raise TypeError(f"authorize must be a function of the request and the thread's id, not {authorize!r:.80}.")
        self._authorize = authorize

    async def check(self, request: Request, thread_id: str) -> None:
        """Raise `HTTPException` unless the caller may use a thread that it has named."""
        if not 0 < len(thread_id) <= MAX_THREAD_ID or not thread_id.isprintable():
            raise HTTPException(422, f"A thread's id is 1 to {MAX_THREAD_ID} printable characters.")
        if not await self.allows(request, thread_id):
            raise HTTPException(403, "You may not use this thread.")

    async def allows(self, request: Request, thread_id: str) -> bool:
        """Return whether the caller may use a thread."""
        allowed = await ASYNC.call(self._authorize, request, thread_id)
        if allowed and allowed is not True:  # It may be a reason for refusing, or a response.
            raise TypeError(f"authorize must give True or False, not a {type(allowed).__name__}.")
        return bool(allowed)
