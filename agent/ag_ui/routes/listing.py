"""`GET /threads`: a page of the caller's threads. The server chooses the filter, and the client only the page."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from toolcall._internal.json import JSON, sendable
from toolcall._internal.mode import ASYNC

from ...threads.savers.search import Search, ThreadSummary
from ..responses import HEADERS
from .service import Service

DEFAULT_PAGE = 20
LARGEST_PAGE = 100


@dataclass(frozen=True)
class ListRoute:
    """Lists threads. `choose_filter` is the `list_threads` of `create_app`."""

    service: Service
    choose_filter: Callable[[Request], Any]

    async def get(self, request: Request) -> Response:
        """Return a page, newest first, and the cursor of the next."""
        chosen = await self._filter(request)
        limit = _limit_in(request)
        after = _cursor_in(request)
        # One more than the page shows whether another follows.
        found = await self.service.saver.asearch_threads(**chosen, limit=limit + 1, after=after)
        page = found[:limit]
        threads = [_shown(summary) for summary in page if await self._may_see(request, summary)]
        following = page[-1].cursor if len(found) > limit else None
        return JSONResponse(sendable({"threads": threads, "next": following}), headers=HEADERS)

    async def _filter(self, request: Request) -> Mapping[str, Any]:
        chosen = await ASYNC.call(self.choose_filter, request)
        if chosen is None or chosen is False:
            raise HTTPException(403, "You may not list threads.")
        # A filter that is empty by mistake would go through everyone's threads.
        is_filter = isinstance(chosen, Mapping) and chosen.keys() <= {"prefix", "metadata"}
        if not is_filter or (chosen.get("prefix") is None and not chosen.get("metadata")):
            raise TypeError(
                'list_threads must give {"prefix": ...}, {"metadata": {...}} or both, or None to refuse; '
                f'not {chosen!r:.80}. For every thread, give {{"prefix": ""}}.'
            )
        return dict(chosen)

    async def _may_see(self, request: Request, summary: ThreadSummary) -> bool:
        try:
            return await self.service.guard.allows(request, summary.thread_id)
        except HTTPException as refusal:
            if refusal.status_code in (403, 404):  # That is about this thread, and not about the caller.
                return False
            raise


def _limit_in(request: Request) -> int:
    text = request.query_params.get("limit", str(DEFAULT_PAGE))
    if not re.fullmatch("[0-9]{1,9}", text) or not 1 <= int(text) <= LARGEST_PAGE:
        raise HTTPException(422, f"limit is a number from 1 to {LARGEST_PAGE}.")
    return int(text)


def _cursor_in(request: Request) -> str | None:
    cursor = request.query_params.get("after")
    try:
        Search.of(None, None, 1, cursor)
    except ValueError:
        raise HTTPException(422, 'after is the "next" of the page before.') from None
    return cursor


def _shown(summary: ThreadSummary) -> JSON:
    """As with a message, only the metadata under `"ag_ui"` is for the client."""
    return {
        "threadId": summary.thread_id,
        "createdAt": summary.created_at.isoformat(),
        "updatedAt": summary.updated_at.isoformat(),
        "status": summary.status.value,
        "metadata": summary.metadata.get("ag_ui", {}),
    }
