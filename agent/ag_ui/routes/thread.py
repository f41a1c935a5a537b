"""`GET /threads/{id}`: a stored thread."""

from collections.abc import Iterable

from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from toolcall._internal.json import JSON

from ..calls.record import shown_calls
from ..interrupts import shown_interrupts
from ..messages import shown_messages
from ..responses import HEADERS
from .service import Service


async def get_thread(service: Service, request: Request) -> Response:
    """Return a thread's messages, calls and open questions."""
    thread_id = request.path_params["thread_id"]
    await service.guard.check(request, thread_id)
    return await thread_response(service, thread_id)


async def thread_response(service: Service, thread_id: str) -> Response:
    """Return a thread as it is now, for a caller who has been authorized."""
    report = await service.ledgers.areport(thread_id)
    thread = report.thread
    body = {
        "threadId": thread_id,
        "messages": _as_json(shown_messages(thread.messages)),
        "interrupts": _as_json(shown_interrupts(thread.interrupts)),
        "pendingToolCallIds": list(thread.awaited_results),
        "unfinished": thread.has_next_step and not thread.interrupts,
        "running": report.is_running,
        "cancelled": thread.is_cancelled,
        "calls": shown_calls(report.calls),
    }
    return JSONResponse(body, headers=HEADERS)


def _as_json(models: Iterable[BaseModel]) -> list[JSON]:
    return [model.model_dump(mode="json", by_alias=True) for model in models]
