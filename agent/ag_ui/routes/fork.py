"""`POST /fork`: a new thread that stops before a message, on which the client edits or regenerates it."""

from collections.abc import Collection
from contextlib import suppress

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from toolcall._internal.json import JSON
from toolcall._internal.mode import ASYNC

from ... import ThreadBusyError
from ...threads.savers.base import stored_metadata
from ..body import Addressed, parse
from ..calls.forks import calls_left_out, carry_over
from ..calls.ledger import ThreadReport
from ..calls.record import CallRecord, shown_calls
from ..errors import BUSY
from ..messages import shown_messages
from ..responses import error_response
from ..thread import read_thread
from .service import Service
from .thread import thread_response

# The key of the fork's metadata that says where it came from. It is stored in the same write as the fork.
_ORIGIN = "forked_from"


class ForkInput(Addressed):
    """The body. `confirm` has the ids of the calls that the user knows a new run may repeat."""

    new_thread_id: str
    before: str
    confirm: list[str] = []


class ForkRoute:
    """Forks threads. A request names the new thread, so one that is sent again finds its fork made."""

    def __init__(self, service: Service, read_only_tools: Collection[str]) -> None:
        if isinstance(read_only_tools, str):
            raise TypeError(f"read_only_tools is a list of names, such as [{read_only_tools!r}].")
        self._service = service
        self._read_only_tools = frozenset(read_only_tools)

    async def post(self, request: Request) -> Response:
        """Make the fork, unless it has been made, and return it as `GET /threads/{id}` does. Nothing runs."""
        service = self._service
        asked = parse(ForkInput, await service.authorized_body(request))
        await service.guard.check(request, asked.new_thread_id)
        if existing := await self._existing(asked):
            return existing

        source = await service.ledgers.areport(asked.thread_id)
        if source.is_running:  # Its run may yet make calls that nobody has been warned of.
            return error_response(409, BUSY)
        _check_message(asked.before, source)
        at_risk = await self._calls_at_risk(asked, source)
        if not at_risk.keys() <= set(asked.confirm):
            message = 'This leaves out calls that a new run may repeat. To go on, send their ids as "confirm".'
            return error_response(409, message, "would_repeat", metadata={"calls": _described(at_risk, source)})
        return await self._fork(asked, source)

    async def _existing(self, asked: ForkInput) -> Response | None:
        """Return the response if there is a thread with the new id."""
        if not (await read_thread(self._service.agent, asked.new_thread_id)).steps:
            return None
        metadata = await ASYNC.call(stored_metadata, self._service.saver, asked.new_thread_id)
        if metadata.get(_ORIGIN) != _origin(asked):
            return error_response(409, "There is another thread with this newThreadId.", "exists")
        return await thread_response(self._service, asked.new_thread_id)

    async def _calls_at_risk(self, asked: ForkInput, source: ThreadReport) -> dict[str, CallRecord]:
        left_out = await ASYNC.call(calls_left_out, self._service.agent, asked.thread_id, asked.before, source)
        return {call_id: call for call_id, call in left_out.items() if not self._only_reads(call)}

    def _only_reads(self, call: CallRecord) -> bool:
        return self._read_only_tools.issuperset([call.name, *call.other_tools])

    async def _fork(self, asked: ForkInput, source: ThreadReport) -> Response:
        agent = self._service.agent
        config: JSON = {"configurable": {"thread_id": asked.thread_id}, "metadata": {_ORIGIN: _origin(asked)}}
        try:
            await agent.afork(config, asked.new_thread_id, asked.before)
        except ThreadBusyError:
            return error_response(409, BUSY)
        except ValueError:
            if existing := await self._existing(asked):  # A duplicate of this request came first.
                return existing
            raise
        with suppress(ThreadBusyError):  # Its calls then have the statuses that any fork's have.
            await carry_over(agent, asked.new_thread_id, source)
        return await thread_response(self._service, asked.new_thread_id)


def _origin(asked: ForkInput) -> JSON:
    return {"thread_id": asked.thread_id, "before": asked.before}


def _check_message(message_id: str, source: ThreadReport) -> None:
    shown = shown_messages(source.thread.messages)
    if not any(message.id == message_id and message.role in ("user", "assistant") for message in shown):
        raise HTTPException(422, "\"before\" must be the id of a user's or an assistant's message on this thread.")


def _described(calls: dict[str, CallRecord], source: ThreadReport) -> JSON:
    """Return the calls with their names. One that has left the conversation is shown without its arguments."""
    in_conversation = shown_calls(source.calls)
    described = {}
    for call_id, record in calls.items():
        described[call_id] = {"name": record.name, "status": record.status.value, **in_conversation.get(call_id, {})}
    return described
