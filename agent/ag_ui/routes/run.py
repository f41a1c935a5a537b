"""`POST /`: one run. A request can only add a user's message, answer a pause, or give a client's tool its result."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from ag_ui import core
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from toolcall import ToolMessage
from toolcall._internal.json import JSON, merged
from toolcall._internal.mode import ASYNC

from ... import ResumeError, ThreadBusyError
from ..body import parse
from ..calls.updates import CallUpdates
from ..client_results import check_results, finish_calls
from ..client_tools.declarations import ClientToolRules
from ..client_tools.middleware import ClientTools
from ..errors import BUSY, DescribeError, ErrorReports
from ..events import EventStream
from ..interrupts import StaleResumeError
from ..requests import agent_input, client_results
from ..responses import RunResponse, error_response
from ..thread import StoredThread, read_thread
from ..transcript import Transcript
from .service import FromRequest, Service


@dataclass(frozen=True)
class RunRoute:
    """Runs the agent for an AG-UI client. `create_app` describes the settings."""

    service: Service
    describe_error: DescribeError | None
    max_new_parts: int
    metadata: FromRequest | None
    client_tools: ClientToolRules | None
    stream_calls: bool
    stream_subagents: bool
    report_usage: bool

    async def post(self, request: Request) -> Response:
        """Run the agent, and stream its events."""
        try:
            return await self._respond(request)
        except StaleResumeError as error:
            return _stale(str(error))

    async def _respond(self, request: Request) -> Response:
        service = self.service
        run_input = parse(core.RunAgentInput, await service.authorized_body(request))
        thread_id = run_input.thread_id
        context = await service.context_for(request, run_input)
        config = await self._config(request, run_input)

        thread = await read_thread(service.agent, thread_id)
        with _refusing_bad_input():
            results = client_results(run_input, thread, self.max_new_parts) if self.client_tools else {}
            input = agent_input(run_input, thread, results, self.max_new_parts)
            client_tools = await self._declared_tools(run_input, results)
        errors = ErrorReports(service.agent, thread_id, config, context, self.describe_error)

        if client_tools and results:
            # New messages close the open calls, so the results that come with them are taken first.
            early_calls = thread.sent_calls & results.keys() if isinstance(input, dict) else set()
            try:
                await check_results(service.agent, results.values(), config, context)
                if early_calls:
                    await finish_calls(service.agent, client_tools, early_calls, thread, _at(thread, config), context)
            except Exception as error:
                return await self._refuse(errors, thread, error)
            if early_calls:
                thread = await read_thread(service.agent, thread_id)
                with _refusing_bad_input():
                    input = agent_input(run_input, thread, {}, self.max_new_parts)

        stream = EventStream(
            service.agent,
            input,
            # The messages are known to be new only at this checkpoint. A duplicate request must not add them again.
            _at(thread, config) if isinstance(input, dict) else config,
            context=context,
            run_id=run_input.run_id,
            describe_error=self.describe_error,
            transcript=Transcript(run_input.messages, answered_calls=results),
            client_tools=client_tools,
            calls=CallUpdates(service.ledgers, thread_id) if self.stream_calls else None,
            with_subagents=self.stream_subagents,
            with_usage=self.report_usage,
        )
        return RunResponse(stream, on_early_error=partial(self._refuse, errors, thread))

    async def _config(self, request: Request, run_input: core.RunAgentInput) -> JSON:
        config = self.service.config_for(run_input.thread_id)
        if self.metadata is None:
            return config
        metadata = await ASYNC.call(self.metadata, request, run_input)
        if not isinstance(metadata, Mapping):
            raise TypeError(f"metadata must give a dict, not a {type(metadata).__name__}.")
        config["metadata"] = {**(config.get("metadata") or {}), **metadata}
        return config

    async def _declared_tools(
        self, run_input: core.RunAgentInput, results: dict[str, ToolMessage]
    ) -> ClientTools | None:
        if self.client_tools is None:
            return None
        tools = await ASYNC.call(self.client_tools.tools_for, run_input.tools or [], results)
        return ClientTools(tools, results)

    async def _refuse(self, errors: ErrorReports, before: StoredThread, error: Exception) -> Response:
        """Return the response for a run that failed before the thread accepted its input."""
        if isinstance(error, ThreadBusyError):
            return error_response(409, BUSY)
        if _is_overtaken(before, await read_thread(self.service.agent, errors.thread_id), error):
            return _stale("Another request has changed this thread. Read it again.")

        failure = await errors.report(error, ASYNC, is_accepted=False)
        status = 422 if failure.code == "invalid_input" else 500
        return error_response(status, failure.message, failure.code)


@contextmanager
def _refusing_bad_input() -> Iterator[None]:
    try:
        yield
    except StaleResumeError:
        raise
    except ValueError as error:
        raise HTTPException(422, str(error)) from None


def _at(thread: StoredThread, config: JSON) -> JSON:
    """Return a config whose run is refused if the thread has moved on since it was read."""
    return merged(config, {"configurable": {"checkpoint_id": thread.checkpoint_id}})


def _stale(message: str) -> Response:
    """The code is that of a busy thread too, since clients rely on it for both."""
    return error_response(409, message, metadata={"stale": True})


def _is_overtaken(before: StoredThread, now: StoredThread, error: Exception) -> bool:
    """Return whether another run has taken a step, or has changed the questions that a refused answer was for."""
    asked_before = {interrupt.id for interrupt in before.interrupts}
    asked_now = {interrupt.id for interrupt in now.interrupts}
    return now.steps != before.steps or (isinstance(error, ResumeError) and asked_now != asked_before)
