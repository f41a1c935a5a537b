"""`POST /cancel`: ending a thread's turn, whichever worker runs it."""

from typing import Any

from ag_ui import core
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from ..body import Addressed, parse
from ..responses import HEADERS
from .service import Service


class CancelInput(Addressed):
    """The body. `context` is given its `forwarded_props`, as it is a run's."""

    forwarded_props: Any = None


async def post_cancel(service: Service, request: Request) -> Response:
    """Cancel a thread's turn without waiting for its run, and say whether there was one to cancel."""
    asked = parse(CancelInput, await service.authorized_body(request))
    run_input = core.RunAgentInput(
        thread_id=asked.thread_id, run_id="", messages=[], forwarded_props=asked.forwarded_props
    )
    context = await service.context_for(request, run_input)
    was_unfinished = await service.agent.acancel(service.config_for(asked.thread_id), context=context)
    return JSONResponse({"threadId": asked.thread_id, "cancelled": was_unfinished}, headers=HEADERS)
