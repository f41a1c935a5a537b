"""The ASGI app. The stored thread is the truth: a request can only add a user's message or answer a pause."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from ag_ui import core
from pydantic import BaseModel
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from toolcall._internal.json import JSON, merged
from toolcall._internal.mode import ASYNC

from .. import Agent, ThreadBusyError
from .body import read_body, run_input_in, thread_id_in
from .call_updates import CallUpdates
from .events import BUSY, DescribeError, EventStream
from .interrupts import StaleResumeError, shown_interrupts
from .ledger import Ledgers, shown_calls
from .messages import shown_messages
from .requests import agent_input
from .responses import HEADERS, RunResponse, error_response, handle_http_exception
from .thread import StoredThread, read_thread

MAX_THREAD_ID = 256


def create_app(
    agent: Agent,
    *,
    authorize: Callable[[Request, str], Any],
    context: Callable[[Request, core.RunAgentInput], Any] | None = None,
    config: Mapping[str, Any] | None = None,
    describe_error: DescribeError | None = None,
    max_body_bytes: int = 16 << 20,
    max_body_values: int = 500_000,
    max_new_parts: int = 10_000,
    stream_calls: bool = False,
) -> Starlette:
    """Return an ASGI app. `POST /` runs the agent for an AG-UI client, and `GET /threads/{id}` returns a thread.

    The callbacks may be sync or async. `authorize` and `context` may raise Starlette's `HTTPException`.

    Args:
        agent: An agent with a checkpointer.
        authorize: `f(request, thread_id)` returns `True` if the caller may read and continue that thread.
        context: `f(request, run_input)` returns the run's `context`. Nothing in `run_input` can be trusted.
        config: The config of every run, such as `{"recursion_limit": 20}`.
        describe_error: As for `astream_events`.
        max_body_bytes: A longer request is refused.
        max_body_values: So is one with more JSON values, counted in all its fields and at all levels.
        max_new_parts: So is one whose new messages have more texts and attachments in all.
        stream_calls: Send a `toolcall:calls` custom event whenever the status of a call changes.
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

    # A request that is sent again continues the run, and must not repeat a call that raised after taking effect.
    run_config: JSON = {"confirm_retries": True}
    run_config.update(config or {})

    endpoints = _Endpoints(
        agent,
        authorize,
        context,
        run_config,
        describe_error,
        max_body_bytes,
        max_body_values,
        max_new_parts,
        stream_calls,
        Ledgers(agent.checkpointer),
    )
    return Starlette(
        routes=[
            Route("/", endpoints.run, methods=["POST"]),
            Route("/threads/{thread_id:path}", endpoints.thread),
        ],
        exception_handlers={HTTPException: handle_http_exception},
    )


@dataclass
class _Endpoints:
    agent: Agent
    authorize: Callable[[Request, str], Any]
    context: Callable[[Request, core.RunAgentInput], Any] | None
    config: JSON
    describe_error: DescribeError | None
    max_body_bytes: int
    max_body_values: int
    max_new_parts: int
    stream_calls: bool
    ledgers: Ledgers

    async def thread(self, request: Request) -> Response:
        """Return a stored thread's messages and open questions."""
        thread_id = request.path_params["thread_id"]
        await self._check_access(request, thread_id)
        report = await ASYNC.call(self.ledgers.report, thread_id)
        thread = report.thread
        body = {
            "threadId": thread_id,
            "messages": _as_json(shown_messages(thread.messages)),
            "interrupts": _as_json(shown_interrupts(thread.interrupts)),
            "unfinished": thread.has_next_step and not thread.interrupts,
            "running": report.is_running,
            "cancelled": thread.is_cancelled,
            "calls": shown_calls(report.calls),
        }
        return JSONResponse(body, headers=HEADERS)

    async def run(self, request: Request) -> Response:
        """Run the agent, and stream its events."""
        body = await read_body(request, self.max_body_bytes, self.max_body_values)
        thread_id = thread_id_in(body)
        await self._check_access(request, thread_id)
        run_input = run_input_in(body)

        context = None
        if self.context:
            context = await ASYNC.call(self.context, request, run_input)

        thread = await read_thread(self.agent, thread_id)
        try:
            input = agent_input(run_input, thread, self.max_new_parts)
        except StaleResumeError as error:
            return error_response(409, str(error), "stale")
        except ValueError as error:
            raise HTTPException(422, str(error)) from None

        configurable = {"thread_id": thread_id}
        if isinstance(input, dict):
            # The messages are known to be new only at this checkpoint. A duplicate request must not add them again.
            configurable["checkpoint_id"] = thread.checkpoint_id

        stream = EventStream(
            self.agent,
            input,
            merged(self.config, {"configurable": configurable}),
            context=context,
            run_id=run_input.run_id,
            describe_error=self.describe_error,
            client_messages=run_input.messages,
            calls=CallUpdates(self.ledgers, thread_id) if self.stream_calls else None,
        )
        return RunResponse(stream, on_early_error=partial(self._refuse_run, stream, thread_id, thread))

    async def _refuse_run(
        self, stream: EventStream, thread_id: str, before: StoredThread, error: Exception
    ) -> Response:
        """Return the response for a run that failed before the thread accepted its input."""
        now = await read_thread(self.agent, thread_id)
        if isinstance(error, ThreadBusyError):
            return error_response(409, BUSY)
        if _has_changed(before, now):
            return error_response(409, "Another request has changed this thread. Read it again.", "stale")

        failure = await stream.report(error, ASYNC)
        status = 422 if failure.code == "invalid_input" else 500
        return error_response(status, failure.message, failure.code)

    async def _check_access(self, request: Request, thread_id: str) -> None:
        if not 0 < len(thread_id) <= MAX_THREAD_ID or not thread_id.isprintable():
            raise HTTPException(422, f"A thread's id is 1 to {MAX_THREAD_ID} printable characters.")

        allowed = await ASYNC.call(self.authorize, request, thread_id)
        if not allowed:
            raise HTTPException(403, "You may not use this thread.")
        if allowed is not True:  # It may be a reason for refusing, or a response.
            raise TypeError(f"authorize must give True or False, not a {type(allowed).__name__}.")


def _has_changed(before: StoredThread, now: StoredThread) -> bool:
    """Return whether another run has taken a step, or has asked or answered a question."""
    asked_before = {interrupt.id for interrupt in before.interrupts}
    asked_now = {interrupt.id for interrupt in now.interrupts}
    return now.steps != before.steps or asked_now != asked_before


def _as_json(models: Iterable[BaseModel]) -> list[JSON]:
    return [model.model_dump(mode="json", by_alias=True) for model in models]
