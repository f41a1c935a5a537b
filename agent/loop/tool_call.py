"""One tool call: through the wrappers, to a decision on whether the tool runs, and back to a final result."""

import copy
from collections.abc import Sequence
from typing import Any

from toolcall import BaseTool, ToolMessage
from toolcall._internal.json import JSON
from toolcall.messages import ToolCall
from toolcall.tools.base import UNKNOWN, OutcomeUnknownError, ToolArgumentError
from toolcall.tools.execution import can_run, prepare_call
from toolcall.wire.toolset import unknown_tool

from ..hooks.hook import Hook
from ..hooks.pauses import WouldRun, entered, interrupt, rehearsing
from ..hooks.requests import ToolCallRequest
from ..hooks.runtime import CallRuntime, Runtime
from ..hooks.scope import RunHandle, Scope
from ..hooks.stack import wrap
from ..threads.attempts import Attempt, Attempts
from ..threads.events import CallFinished
from ..threads.interrupts import Review
from ..threads.schema import detached
from ..threads.tasks import TaskPath
from . import recovery
from .admission import Admission
from .attempt import AttemptRunner, keeps_own_log
from .offered import Tools
from .outputs import Output, error_result, from_logged, require_output, results_for, to_logged
from .reporter import Reporter


class CallRunner:
    """Runs one call, carrying on from whatever the log already has about it."""

    def __init__(
        self, call: ToolCall, tools: Tools, run: RunHandle, runtime: Runtime[Any], admit: Admission, reporter: Reporter
    ) -> None:
        self._call = call
        self._call_id: str = call["id"]
        self._tools = tools
        self._state = run.log.state
        self._mode = run.mode
        self._runtime = runtime
        self._admit = admit

        path = TaskPath(self._call_id, self._state.progress.revisions.get(self._call_id, 0))
        self._scope = Scope(run, path)
        self._runner = AttemptRunner(call, path, run, admit, reporter)
        self._inherited = self._attempts
        self._replayed: tuple[Attempt, ...] = ()
        # Whether the latest request, and whether any, named a tool and had valid arguments.
        self._last_request_was_valid: bool | None = None
        self._any_request_was_valid = False

    @property
    def _attempts(self) -> Attempts:
        return self._state.progress.attempts_at(self._call_id)

    async def run(self, wrappers: Sequence[Hook], batch: Sequence[ToolCall]) -> CallFinished:
        """Pass the call through `wrappers`, and return the event that holds its result."""
        handler = wrap(wrappers, self._handle, require_output, self._mode)
        request = self._request(batch, may_be_edited=bool(wrappers))
        try:
            with entered(self._scope):
                output = await handler(request)
        except OutcomeUnknownError as error:
            output = error_result(self._call, f"Error: {error}")
        if self._runner.bad_return is not None:
            raise self._runner.bad_return
        return await self._finish(self._with_earlier_effect(output))

    def _request(self, batch: Sequence[ToolCall], may_be_edited: bool) -> ToolCallRequest:
        values = detached(self._state.values)
        runtime = CallRuntime(
            **vars(self._runtime),
            state=values,
            tool_call_id=self._call_id,
            idempotency_key=self._state.derive("call", self._call_id),
        )
        call = copy.deepcopy(self._call) if may_be_edited else self._call
        tool = self._tools.get(call["name"])
        return ToolCallRequest(tool_call=call, tool=tool, state=values, runtime=runtime, batch=batch)

    # Inside the wrappers

    async def _handle(self, request: ToolCallRequest) -> Output:
        """The innermost handler. A wrapper may call it more than once, and each call asks for one attempt."""
        if not isinstance(request, ToolCallRequest):
            raise TypeError(f"A wrap_tool_call passed {request!r:.80} to its handler. Pass it the request.")
        tool = request.tool
        name = request.tool_call["name"]
        args = request.tool_call["args"]
        if tool is None:
            return self._refuse_request(unknown_tool(name, self._tools))
        if not can_run(tool):
            return self._refuse_request(f"The tool {name} cannot be run here.")

        changed_args = await self._changed_arguments(tool, args)
        decision = self._decide(tool, changed_args)
        if isinstance(decision, recovery.Replay):
            # Not validated again: arguments that were good when the tool ran, such as a future date, may not be now.
            self._accept_request()
            return self._replay(decision.attempt)

        try:
            prepared = prepare_call(tool, args, request.runtime, self._mode)
        except ToolArgumentError as error:
            return self._refuse_request(str(error))
        self._accept_request()

        if self._is_vetoed():
            return error_result(self._call, "A reviewer did not approve this call, so it was not run.")
        if isinstance(decision, recovery.Refuse):
            return error_result(self._call, f"Error: {decision.attempt.tool_name} gave no result. {UNKNOWN}")
        if isinstance(decision, recovery.Ask) and (result := self._ask_before_rerun(decision.attempt, tool)):
            return result
        return await self._runner.attempt(prepared, changed_args)

    def _refuse_request(self, reason: str) -> ToolMessage:
        self._last_request_was_valid = False
        return error_result(self._call, f"Error: {reason}")

    def _accept_request(self) -> None:
        self._last_request_was_valid = True
        if rehearsing.get():
            raise WouldRun
        self._any_request_was_valid = True

    async def _changed_arguments(self, tool: BaseTool, args: JSON) -> JSON | None:
        """Return the arguments to log, or `None` if they are the model's and so are in the log already."""
        if args == self._call["args"]:
            return None
        return await self._admit.arguments(tool.name, args)

    def _decide(self, tool: BaseTool, changed_args: JSON | None) -> recovery.Decision:
        request = recovery.Request(tool.name, changed_args)
        history = recovery.History(self._inherited, self._attempts, self._replayed)
        policy = recovery.Policy(
            idempotent=tool.idempotent,
            keeps_own_log=keeps_own_log(tool),
            confirm_retries=bool(self._runtime.config.get("confirm_retries")),
        )
        return recovery.decide(request, history, policy)

    def _replay(self, attempt: Attempt) -> Output:
        assert attempt.output is not None
        self._replayed += (attempt,)
        self._runner.return_count += 1
        return from_logged(attempt.output)

    def _is_vetoed(self) -> bool:
        """Whether a reviewer turned the call down, at a gate that has since been removed."""
        interrupt_id = self._state.progress.vetoes.get(self._call_id)
        if interrupt_id is None or self._attempts.started:
            return False
        return interrupt_id not in self._scope.answers_used

    def _ask_before_rerun(self, attempt: Attempt, tool: BaseTool) -> ToolMessage | None:
        """Pause for a decision on a call in doubt. Returns the call's result, or `None` to run the tool again."""
        question = {
            "type": "tool_in_doubt",
            "tool_call_id": self._call_id,
            "name": attempt.tool_name,
            "args": self._call["args"] if attempt.args is None else attempt.args,
        }
        allowed = ["approve", "respond", "reject"]
        review = Review(tool_call_id=self._call_id, name=attempt.tool_name, allowed_decisions=allowed)
        # Each attempt has its own question, so one "approve" allows one more attempt.
        key = f"{self._call_id}/doubt/{self._attempts.started}"
        (decision,) = interrupt(question, key=key, reviews=[review])

        if decision["type"] == "approve":
            return None
        if decision["type"] == "respond":
            return ToolMessage(decision["message"], tool_call_id=self._call_id, name=tool.name)
        reason = decision["message"] or ""
        text = f"It was interrupted, and a reviewer chose not to run it again. {UNKNOWN} {reason}"
        return error_result(self._call, text.strip())

    # Outside the wrappers

    def _with_earlier_effect(self, output: Output) -> Output:
        """A call that a limit or a check refuses this time must not read as if it had never run."""
        if self._any_request_was_valid or not self._inherited.may_have_taken_effect:
            return output
        if isinstance(output, ToolMessage) and output.status == "error":
            return error_result(self._call, f"{output.text}\nThis call was started once before. {UNKNOWN}")
        return output

    async def _finish(self, output: Output) -> CallFinished:
        filtered = self._runner.last_output
        if filtered is not None and filtered.stands_for(output):
            logged = filtered.logged
        else:
            logged = await to_logged(output, self._call, self._admit, self._state)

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
        tool = self._tools.get(self._call["name"])
        if last := self._attempts.last:
            tool = self._tools.get(last.tool_name, tool)  # A wrapper may have rerouted the call.
        return tool is not None and tool.return_direct
