"""One tool call, through its stages and back to a final result.

    screen    `screen_tool_call` hooks see the call as the model made it
    review    the gates see it, together with the rest of the reply
    wrap      `wrap_tool_call` hooks may change, reroute, retry or answer it
    reveal    wrappers with `tool_stage="reveal"` put back what a reviewer should not see
    run       it is resolved and compared with what was approved, and `recovery.decide` says whether it runs

Only the last stage calls a tool's function, and a wrapper that invokes a tool itself is sent there too. So what is
approved runs whatever the other stages do. The earlier reviews are there to ask at the right time, and to keep a
rejected call from the wrappers.
"""

import copy
import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from toolcall import BaseTool, ToolMessage
from toolcall._internal.json import JSON
from toolcall.messages import ToolCall
from toolcall.tools.base import UNKNOWN, OutcomeUnknownError
from toolcall.tools.execution import ResolvedArguments, can_run
from toolcall.tools.resolved import for_comparison, to_plain
from toolcall.tools.supervision import supervising, unsupervised
from toolcall.wire.toolset import unknown_tool

from ..errors import RunCancelledError
from ..hooks.guards import require_expected_guards
from ..hooks.hook import Middleware
from ..hooks.pauses import entered, pause_on
from ..hooks.placeholders import reveal
from ..hooks.requests import ToolCallRequest
from ..hooks.runtime import CallRuntime, Runtime
from ..hooks.scope import RunHandle, Scope
from ..hooks.stack import Stack, wrap
from ..threads.events import CallFinished
from ..threads.schema import detached
from ..threads.tasks import TaskPath
from . import recovery
from .admission import Admission
from .approval.batch import Batches
from .approval.questions import Questions
from .approval.review import CallReview, Declined, Reviewed, Unanswered
from .attempt import Allowed, AttemptRunner
from .call_history import CallHistory
from .call_remarks import CallRemarks
from .departures import Departure
from .direct_calls import DirectCalls, NoValue
from .doubt import Doubt
from .offered import Tools
from .outputs import Output, error_result, require_output, results_for, to_logged, with_text
from .reporter import Reporter
from .resolution import InvalidCall, ResolvedCall, Resolver

Stage = Callable[[ToolCallRequest], Awaitable[Output]]


@dataclass(frozen=True)
class StepServices:
    """What the calls of one tools step share."""

    run: RunHandle
    runtime: Runtime[Any]
    stack: Stack
    tools: Tools
    admit: Admission
    reporter: Reporter
    resolver: Resolver
    questions: Questions
    batches: Batches


class CallRunner:
    """Runs one call, carrying on from whatever the log already has about it."""

    def __init__(self, call: ToolCall, step: StepServices) -> None:
        self._call = call
        self._call_id: str = call["id"]
        self._step = step
        self._stack = step.stack
        self._state = step.run.log.state
        self._mode = step.run.mode

        path = TaskPath(self._call_id, self._state.progress.revisions.get(self._call_id, 0))
        self._scope = Scope(step.run, path, review_at=self._review_at)
        self._review = CallReview(step.stack.gates, self._scope, step.resolver, step.questions, step.batches)
        self._runner = AttemptRunner(call, path, step.run, step.admit, step.reporter)
        self._doubt = Doubt(call, self._scope)
        self._direct_calls: DirectCalls | None = None
        confirms_retries = bool(step.runtime.config.get("confirm_retries"))
        self._history = CallHistory(self._scope, self._runner, self._doubt, confirms_retries)
        self._remarks = CallRemarks(self._scope, self._history, self._runner)
        # Whether the latest request named a tool and had valid arguments.
        self._last_request_was_valid: bool | None = None

    async def run(self, batch: Sequence[ToolCall]) -> CallFinished:
        """Take the call through its stages, and return the event that holds its result."""
        request = self._request(batch)
        try:
            with entered(self._scope):
                output = await self._screen(request)
        except RunCancelledError:
            raise  # It may be a wrapper's. The log knows what became of the tool itself.
        except OutcomeUnknownError as error:
            output = error_result(self._call, f"Error: {error}")
        except NoValue as stopped:
            output = stopped.output
        if self._runner.bad_return is not None:
            raise self._runner.bad_return
        if remark := self._remarks.on(output):
            output = with_text(output, self._call_id, after=f"\n{remark}")
        return await self._finish(output)

    def _request(self, batch: Sequence[ToolCall]) -> ToolCallRequest:
        values = detached(self._state.values)
        runtime = CallRuntime(
            **vars(self._step.runtime),
            state=values,
            tool_call_id=self._call_id,
            idempotency_key=self._state.derive("call", self._call_id),
        )
        call = copy.deepcopy(self._call) if self._stack.has_tool_wrappers else self._call
        tool = self._step.tools.get(call["name"])
        return ToolCallRequest(tool_call=call, tool=tool, state=values, runtime=runtime, batch=batch)

    # The stages, outermost first

    async def _screen(self, request: ToolCallRequest) -> Output:
        if not self._stack.has_tool_wrappers and not self._review.has_gates:
            return await self._run(request)
        review = partial(self._review_early, self._wrap, with_batch=True)
        handler = wrap(self._stack.tool_screens, review, require_output, self._mode)
        if not self._stack.has_tool_wrappers:
            return await review(request)
        self._direct_calls = DirectCalls(request, self._scope, self._review.is_gated, self._run)
        with supervising(self._direct_calls):
            output: Output = await handler(request)
        return output

    async def _review_early(self, next_stage: Stage, request: ToolCallRequest, with_batch: bool = False) -> Output:
        if not self._review.has_gates:
            return await next_stage(request)
        with unsupervised():
            reviewed = await self._review.check(self._checked(request), with_batch=with_batch)
            if isinstance(reviewed.verdict, Declined):
                return self._with_notices(reviewed.verdict.result, reviewed)
            # Once a tool has started, only the last stage knows whether anything is still to run.
            if not self._history.inherited.started:
                await self._pause_if_unanswered(reviewed)
        return self._with_notices(await next_stage(reviewed.request), reviewed)

    async def _review_at(self, gate: Middleware, request: ToolCallRequest, handler: Stage, with_batch: bool) -> Output:
        self._review.add_gate(gate)
        return await self._review_early(handler, request, with_batch)

    async def _wrap(self, request: ToolCallRequest) -> Output:
        if self._direct_calls is not None:
            self._direct_calls.reviewed_args = copy.copy(request.tool_call["args"])
        inner: Stage = self._run
        if self._stack.tool_revealers:
            inner = partial(self._review_early, self._reveal)
        output: Output = await wrap(self._stack.tool_wrappers, inner, require_output, self._mode)(request)
        return output

    async def _reveal(self, request: ToolCallRequest) -> Output:
        before = None
        if self._review.has_gates:
            before = replace(request, tool_call=copy.deepcopy(request.tool_call))
        run = partial(self._run, before_reveal=before)
        output: Output = await wrap(self._stack.tool_revealers, run, require_output, self._mode)(request)
        return output

    async def _run(
        self, request: ToolCallRequest, before_reveal: ToolCallRequest | None = None, wants_value: bool = False
    ) -> Output:
        """The innermost handler. A wrapper may call it more than once, and each call asks for one attempt.

        Args:
            wants_value: The wrapper has invoked the tool with bare arguments, and expects the function's own value.
        """
        if self._stack.has_tool_wrappers:
            require_expected_guards(self._step.run)
        with unsupervised():
            reviewed = await self._review.check(self._checked(request), before_reveal=before_reveal)
            if isinstance(reviewed.verdict, Declined):
                return self._with_notices(reviewed.verdict.result, reviewed)
            return self._with_notices(await self._replay_or_attempt(reviewed, wants_value), reviewed)

    def _checked(self, request: ToolCallRequest) -> ToolCallRequest:
        """Return what a wrapper passed on as this call, under the name of the tool that would really run."""
        if not isinstance(request, ToolCallRequest):
            raise TypeError(f"A wrap_tool_call passed {request!r:.80} to its handler. Pass it the request.")
        call = request.tool_call
        name = call["name"] if request.tool is None else request.tool.name
        if call["name"] == name and call.get("id") == self._call_id:
            return request
        return replace(request, tool_call={**call, "name": name, "id": self._call_id})

    async def _pause_if_unanswered(self, reviewed: Reviewed) -> None:
        if isinstance(reviewed.verdict, Unanswered):
            raise pause_on(self._scope, await reviewed.verdict.write_question())

    def _with_notices(self, output: Output, reviewed: Reviewed) -> Output:
        notice = "".join(reviewed.notices)
        # A later stage finds the same edit again if it changed nothing.
        if not notice or (isinstance(output, ToolMessage) and output.text.startswith(notice)):
            return output
        noticed: Output = with_text(output, self._call_id, before=notice)
        return noticed

    # The last stage

    async def _replay_or_attempt(self, reviewed: Reviewed, wants_value: bool) -> Output:
        request = reviewed.request
        tool = request.tool
        name = request.tool_call["name"]
        if tool is None:
            return self._refuse(unknown_tool(name, self._step.tools))
        if not can_run(tool):
            return self._refuse(f"The tool {name} cannot be run here.")

        wanted = await self._as_logged(tool, request.tool_call["args"])
        arguments = None
        if tool.idempotent and self._step.run.is_strict:
            arguments = self._arguments(tool, reviewed)
            if not isinstance(arguments, InvalidCall):
                values = self._step.resolver.digest_of(arguments, self._added_by_wrappers(request))
                wanted = wanted._replace(values=values)
        attempts_seen = self._history.attempts.started
        is_stable = not isinstance(reviewed.call, ResolvedCall) or reviewed.call.is_stable
        decision = self._history.decide(tool, wanted._replace(is_stable=is_stable), wants_value)
        if isinstance(decision, recovery.Replay):
            # Arguments that were good when the tool ran, such as a future date, need not be good now.
            self._last_request_was_valid = True
            self._remarks.note_answer(tool)
            return self._counted(tool, self._history.replay(decision.attempt))

        arguments = arguments or self._arguments(tool, reviewed)
        if isinstance(arguments, InvalidCall):
            return self._refuse(arguments.reason)
        self._last_request_was_valid = True

        if result := self._doubt.settle(decision, wanted):
            self._remarks.note_answer(tool)
            return self._counted(tool, result)
        await self._pause_if_unanswered(reviewed)
        if self._review.is_vetoed():
            return self._vetoed_result()

        prepared = arguments.bind(request.runtime, self._mode, self._added_by_wrappers(request))
        self._remarks.note_answer(tool)
        allowed = Allowed(
            request=wanted,
            attempts_seen=attempts_seen,
            follows_failure=self._history.has_seen_fail(tool),
            is_gated=self._review.is_gated(tool.name),
            skippable_logs=self._doubt.skippable_logs(self._history.attempts),
        )
        try:
            return self._counted(tool, await self._runner.attempt(prepared, allowed))
        except Departure as departure:
            self._doubt.ask_about(departure, wanted)

    def _vetoed_result(self) -> ToolMessage:
        if self._history.attempts.started:
            return error_result(self._call, f"A reviewer chose not to run this call again. {UNKNOWN}")
        return error_result(self._call, "A reviewer did not approve this call, so it was not run.")

    def _added_by_wrappers(self, request: ToolCallRequest) -> JSON:
        """Return the arguments that the model did not write. Only these can fill an `InjectedToolArg`."""
        written = self._call["args"]
        args = request.tool_call["args"]
        added = {name: value for name, value in args.items() if name not in written or written[name] != value}
        return reveal(self._step.run, added)

    def _counted(self, tool: BaseTool, output: Output) -> Output:
        self._scope.result_count += 1
        if not tool.idempotent:
            self._scope.effect_count += 1
        return output

    def _arguments(self, tool: BaseTool, reviewed: Reviewed) -> ResolvedArguments | InvalidCall:
        """Return the very arguments that the gates have compared, if any gate has a rule for the tool."""
        args = reviewed.request.tool_call["args"]
        if refusal := self._step.resolver.check_placeholders(tool, args):
            return refusal
        if refusal := self._step.resolver.check_injected(tool, self._call_id, args):
            return refusal
        if isinstance(reviewed.call, InvalidCall):
            return reviewed.call
        if isinstance(reviewed.call, ResolvedCall) and reviewed.call.arguments is not None:
            return reviewed.call.arguments
        return self._step.resolver.for_running(tool, self._call_id, args)

    def _refuse(self, reason: str) -> ToolMessage:
        self._last_request_was_valid = False
        return error_result(self._call, f"Error: {reason}")

    async def _as_logged(self, tool: BaseTool, args: JSON) -> recovery.Request:
        """Return a request for an attempt in the form in which the log keeps attempts."""
        if args == self._call["args"]:
            return recovery.Request(tool.name)  # The model's arguments are in the log already.
        filtered = await self._step.admit.arguments(tool.name, args)
        added = tuple(name for name in filtered if name not in self._call["args"])

        recoverable = reveal(self._step.run, filtered)
        digests = {}
        for name, value in reveal(self._step.run, args).items():
            if recoverable.get(name) != value:
                text = json.dumps(to_plain(value, for_comparison), sort_keys=True)
                digests[name] = self._state.derive("argument", text)
        return recovery.Request(tool.name, filtered, added, digests or None)

    # After the stages

    async def _finish(self, output: Output) -> CallFinished:
        filtered = self._runner.last_output
        if filtered is not None and filtered.stands_for(output):
            logged = filtered.logged
        else:
            logged = await to_logged(output, self._call, self._step.admit, self._state)
            if filtered is not None:
                filtered.lend_ids(output, logged)

        results = results_for(self._call_id, logged.update)
        if len(results) != 1:
            raise ValueError(
                f"The Command from {self._call['name']} must answer its call, once: "
                'update={"messages": [ToolMessage("...", tool_call_id=runtime.tool_call_id)]}.'
            )
        if results[0].status == "error":
            return CallFinished(self._call_id, logged, refused=self._last_request_was_valid is False)
        return CallFinished(self._call_id, logged, return_direct=self._returns_directly())

    def _returns_directly(self) -> bool:
        tools = self._step.tools
        tool = tools.get(self._call["name"])
        if last := self._history.attempts.last:
            tool = tools.get(last.tool_name, tool)  # A wrapper may have rerouted the call.
        return tool is not None and tool.return_direct
