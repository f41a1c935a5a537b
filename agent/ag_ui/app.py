"""The ASGI app. The stored thread is the truth: a request can add a user's message or answer a pause, and no more."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial
from itertools import dropwhile, takewhile
from typing import Any

from ag_ui import core
from ag_ui.encoder import EventEncoder
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from toolcall._internal.concurrency import call
from toolcall._internal.json import JSON, merged

from ..agent import Agent
from ..errors import ThreadBusyError
from ..threads.journal import Journal
from .events import BUSY, DescribeError, EventStream
from .interrupts import StaleResumeError, check_coverage, resume_command, shown_interrupts
from .messages import from_user, shown

MAX_THREAD_ID = 256
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_CODES = {403: "forbidden", 409: "conflict", 422: "invalid_input"}


def create_app(
    agent: Agent,
    *,
    authorize: Callable[[Request, str], Any],
    context: Callable[[Request, core.RunAgentInput], Any] | None = None,
    config: Mapping[str, Any] | None = None,
    describe_error: DescribeError | None = None,
    max_body_bytes: int = 16 << 20,
) -> Starlette:
    """An ASGI app: `POST /` runs the agent for an AG-UI client, and `GET /threads/{id}` gives a stored thread.

    The callbacks may be sync or async. `authorize` and `context` may raise Starlette's `HTTPException`.

    Args:
        agent: An agent with a checkpointer.
        authorize: `f(request, thread_id)` gives `True` if the caller may read and continue that thread.
        context: `f(request, run_input)` gives the run's `context`. All of `run_input` is the client's word.
        config: For every run, such as `{"recursion_limit": 20}`.
        describe_error: As for `astream_events`.
        max_body_bytes: A longer request is refused.
    """
    if agent.checkpointer is None:
        raise ValueError("create_app needs an agent that keeps threads, such as checkpointer=SqliteSaver(path).")
    if agent.interrupt_before or agent.interrupt_after:
        raise ValueError(
            "A repeated request would pass interrupt_before and interrupt_after. "
            "Use HumanInTheLoopMiddleware or interrupt(), whose answers name what they answer."
        )
    if not callable(authorize):
        raise TypeError(f"authorize must be a function of the request and the thread's id, not {authorize!r:.80}.")
    # A request that is sent again carries on, and must not repeat a call that raised after taking effect.
    config = {"confirm_retries": True, **(config or {})}
    routes = _Routes(agent, authorize, context, config, describe_error, max_body_bytes)
    return Starlette(
        routes=[Route("/", routes.run, methods=["POST"]), Route("/threads/{thread_id:path}", routes.thread)],
        exception_handlers={HTTPException: _refuse},
    )


@dataclass
class _Routes:
    agent: Agent
    authorize: Callable[..., Any]
    context: Callable[..., Any] | None
    config: JSON
    describe_error: DescribeError | None
    max_body_bytes: int

    async def thread(self, request: Request) -> Response:
        thread_id = request.path_params["thread_id"]
        await self._admit(request, thread_id)
        journal = await self._read(thread_id)
        parts = {
            "messages": shown(journal.state()["messages"]),
            "interrupts": shown_interrupts(journal.pending.values()),
        }
        body = {key: [item.model_dump(mode="json", by_alias=True) for item in items] for key, items in parts.items()}
        unfinished = journal.next is not None and not journal.pending
        return JSONResponse({"threadId": thread_id, **body, "unfinished": unfinished}, headers=_HEADERS)

    async def run(self, request: Request) -> Response:
        asked = await self._parse(request)
        await self._admit(request, asked.thread_id)
        context = await call(self.context, request, asked, blocking=False) if self.context else None
        journal = await self._read(asked.thread_id)
        try:
            input = _input(asked, journal)
        except ValueError as error:
            raise HTTPException(409 if isinstance(error, StaleResumeError) else 422, str(error)) from None
        # A message is new only at the checkpoint where that was found, so its twin in a race cannot add it again.
        at = {"checkpoint_id": journal.checkpoint_id} if isinstance(input, dict) else {}
        config = merged(self.config, {"configurable": {"thread_id": asked.thread_id, **at}})
        stream = EventStream(self.agent, input, config, context, asked.run_id, self.describe_error, asked.messages)
        return _RunResponse(stream, partial(self._not_started, stream, asked.thread_id, journal))

    async def _not_started(self, stream: EventStream, thread_id: str, before: Journal, error: Exception) -> Response:
        now = await self._read(thread_id)
        if isinstance(error, ThreadBusyError) or (now.steps, now.pending.keys()) != (
            before.steps,
            before.pending.keys(),
        ):
            return _refusal(409, BUSY)
        failure = await stream.report(error, False)
        return _refusal(422 if failure.code == "invalid_input" else 500, failure.message, failure.code)

    async def _parse(self, request: Request) -> core.RunAgentInput:
        # A page on another site can post a form or plain text with the user's cookies, but not JSON.
        if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            raise HTTPException(415, "Send the request as Content-Type: application/json.")
        body = bytearray()
        try:
            async for piece in request.stream():
                body += piece
                if len(body) > self.max_body_bytes:
                    raise HTTPException(413, f"The request is longer than {self.max_body_bytes:,} bytes.")
            return core.RunAgentInput.model_validate_json(body.removeprefix(b"\xef\xbb\xbf"))
        except ClientDisconnect:
            raise HTTPException(400, "The request was cut off.") from None
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"])) or "the body"
            status = 400 if first["type"] == "json_invalid" else 422
            raise HTTPException(status, f"This is not a RunAgentInput. At {where:.100}: {first['msg']:.300}") from None

    async def _admit(self, request: Request, thread_id: str) -> None:
        if not 0 < len(thread_id) <= MAX_THREAD_ID or not thread_id.isprintable():
            raise HTTPException(422, f"A thread's id is 1 to {MAX_THREAD_ID} printable characters.")
        allowed = await call(self.authorize, request, thread_id, blocking=False)
        if not allowed:
            raise HTTPException(403, "You may not use this thread.")
        if allowed is not True:  # It may be a reason for refusing, or a response.
            raise TypeError(f"authorize must give True or False, not a {type(allowed).__name__}.")

    async def _read(self, thread_id: str) -> Journal:
        threads = self.agent._threads
        saver, _ = threads.locate({"configurable": {"thread_id": thread_id}})
        journal: Journal = await call(lambda: threads.journal(saver._read(thread_id)), blocking=False)
        return journal


def _input(asked: core.RunAgentInput, journal: Journal) -> Any:
    """The new user messages, or else the answers, or else `None` to carry on. Raises `ValueError`."""
    resume, pending = asked.resume or [], list(journal.pending.values())
    known = journal.message_ids | {message.id for message in journal.state()["messages"]}
    # One that is followed by a reply is history from elsewhere, and may have been acted on there.
    backwards: Any = dropwhile(lambda message: message.role != "user", reversed(asked.messages))
    new = list(takewhile(lambda message: message.role == "user" and message.id not in known, backwards))
    if new and all(entry.status == "cancelled" for entry in resume):
        check_coverage(resume, pending)
        if len({message.id for message in new}) < len(new):
            raise ValueError("Each user message needs an id of its own.")
        return {"messages": [from_user(message) for message in reversed(new)]}
    if resume:
        return resume_command(resume, pending)
    if not journal.steps:
        raise ValueError("There is nothing on this thread yet. Send a user message.")
    return None


class _RunResponse(StreamingResponse):
    """Chooses its status once the thread has taken the input, and watches for a disconnection all the while."""

    def __init__(self, stream: EventStream, not_started: Callable[[Exception], Any]) -> None:
        super().__init__((), headers={**_HEADERS, "X-Accel-Buffering": "no"}, media_type="text/event-stream")
        self._stream, self._not_started = stream, not_started

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        run = asyncio.create_task(self._run(scope, receive, send))
        gone = asyncio.create_task(self.listen_for_disconnect(receive))
        try:
            await asyncio.wait([run, gone], return_when=asyncio.FIRST_COMPLETED)
        finally:
            gone.cancel()
            # A cancelled tool would be left in doubt, so one that has started may finish.
            self._stream.leaving = True
            if not self._stream.running:
                run.cancel()
            await asyncio.wait([run])
        if not run.cancelled():
            run.result()

    async def _run(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def offer(kind: str, **fields: Any) -> None:
            try:
                if not self._stream.leaving:
                    await send({"type": f"http.response.{kind}", **fields})
            except OSError:
                self._stream.leaving = True

        async with aclosing(self._stream.events(False, raise_early=True)) as events:
            try:
                event: Any = await anext(events)
            except Exception as error:
                await (await self._not_started(error))(scope, receive, send)
                return
            await offer("start", status=200, headers=self.raw_headers)
            while event is not None:
                await offer("body", body=EventEncoder().encode(event).encode(), more_body=True)
                event = await anext(events, None)
        await offer("body")


async def _refuse(_: Request, error: Any) -> Response:
    return _refusal(error.status_code, str(error.detail), headers=error.headers)


def _refusal(status: int, message: str, code: str | None = None, headers: Mapping[str, str] | None = None) -> Response:
    body = core.RunErrorEvent(message=message, code=code or _CODES.get(status)).model_dump(mode="json", by_alias=True)
    return JSONResponse(body, status, {**_HEADERS, **(headers or {})})
