"""The calls of one reply, run together and stored in order."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

from toolcall._internal.json import JSON
from toolcall.messages import ToolCall
from toolcall.messages.arguments import parse_arguments
from toolcall.wire.client_tools import EARLIER_ACTION_FAILED

from ..errors import InvalidToolCallsError, InvalidUpdateError
from ..hooks.pauses import Pause
from ..hooks.runtime import Runtime
from ..hooks.scope import RunHandle
from ..hooks.stack import Stack
from ..threads.events import CallFinished, CallOutput, StepEnded
from ..threads.steps import TOOLS, Phase
from .action_order import ActionOrder
from .admission import Admission
from .approval.batch import Batches
from .approval.questions import Questions
from .offered import Tools
from .outputs import error_result
from .pausing import PauseLog
from .reporter import Reporter
from .resolution import Resolver
from .step_result import StepResult
from .tool_call import CallRunner, StepServices


class ToolsStep:
    """Gives every open call one result. Each is stored as it comes, so a finished call never runs again."""

    def __init__(
        self,
        stack: Stack,
        tools: Tools,
        run: RunHandle,
        runtime: Runtime[Any],
        admit: Admission,
        reporter: Reporter,
        pauses: PauseLog,
    ) -> None:
        self._stack = stack
        self._tools = tools
        self._run = run
        self._log = run.log
        self._runtime = runtime
        self._admit = admit
        self._reporter = reporter
        self._pauses = pauses

        self._progress = run.log.state.progress
        self._calls = run.log.state.open_calls()
        self._runnable: dict[str, ToolCall] = {}
        for call in self._calls:
            if runnable := _as_runnable(call):
                self._runnable[call["id"]] = runnable
        self._batch = list(self._runnable.values())
        self._order = ActionOrder(run.log.state)
        self._has_failed = False

        resolver = Resolver(run, {call["id"]: call["args"] for call in self._batch})
        questions = Questions(run, admit)
        batches = Batches(run, stack.gates, tools, resolver, questions)
        self._services = StepServices(run, runtime, stack, tools, admit, reporter, resolver, questions, batches)

    async def run(self) -> StepResult:
        """Run the calls that have no result and are not waiting. If one pauses or raises, so does the step."""
        limit = self._runtime.config.get("max_concurrency")
        for group in self._concurrent_groups():
            unfinished = [call for call in group if call["id"] not in self._progress.results]
            ready = [call for call in unfinished if not self._progress.is_waiting(call["id"])]
            errors = await self._run.mode.gather([partial(self._run_call, call) for call in ready], limit)
            for error in errors:
                if error is not None:
                    raise error
            if any(call["id"] not in self._progress.results for call in unfinished):
                raise Pause  # Each call has logged its own questions.
        return self._result()

    def _concurrent_groups(self) -> Iterator[list[Any]]:
        """Split the calls, in order, so that a `sequential` tool or an ordered action runs alone."""
        group: list[Any] = []
        for call in self._calls:
            tool = self._tools.get(call["name"])
            is_sequential = tool is not None and tool.sequential
            if not is_sequential and not self._order.includes(call):
                group.append(call)
                continue
            if group:
                yield group
                group = []
            yield [call]
        if group:
            yield group

    async def _run_call(self, call: Any) -> None:
        if self._has_failed or self._run.is_being_cancelled:
            return
        try:
            finished = await self._finish_call(call)
            await self._log.save(finished)
        except Pause as pause:
            await self._pauses.save(call["id"], pause)
            return
        except BaseException:
            self._has_failed = True
            raise
        self._reporter.call_finished(finished)

    async def _finish_call(self, call: Any) -> CallFinished:
        runnable = self._runnable.get(call["id"])
        if runnable is None:
            reason = call.get("error", "The call was cut off.")
            return await self._without_running(call, f"Error: {reason}", refused=True)
        if self._order.must_skip(call):
            return await self._without_running(call, EARLIER_ACTION_FAILED, refused=False)
        return await CallRunner(runnable, self._services).run(self._batch)

    async def _without_running(self, call: Any, error: str, refused: bool) -> CallFinished:
        update = await self._admit.update({"messages": [error_result(call, error)]})
        return CallFinished(call["id"], CallOutput(update), refused=refused)

    def _result(self) -> StepResult:
        state = self._log.state
        call_ids = [call["id"] for call in self._calls]
        results = [self._progress.results[call_id] for call_id in call_ids]
        self._check_no_clash(results)

        # The model wrote its answer before it could know that a call beside it would fail.
        drops_answer = "structured_response" in state.values and any(map(_has_error, results))
        has_answer = not drops_answer and "structured_response" in self._log.current_values()
        ends_run = has_answer or _asks_to_end(results)

        invalid_reply = None
        invalid_reply_count = 0
        if not ends_run and results and all(result.refused for result in results):
            last_error = results[-1].output.update["messages"][-1].text
            invalid_reply = InvalidToolCallsError(f"The last error was: {last_error}")
            invalid_reply_count = state.invalid_reply_count + 1

        following = self._stack.first(Phase.AFTER_AGENT if ends_run else Phase.BEFORE_MODEL)
        event = StepEnded(
            TOOLS, {}, following, call_ids, invalid_reply_count=invalid_reply_count, drops_answer=drops_answer
        )
        return StepResult(event, invalid_reply=invalid_reply)

    def _check_no_clash(self, results: list[CallFinished]) -> None:
        writes: Counter[str] = Counter()
        for result in results:
            writes.update(result.output.update.keys())
        for key, count in writes.items():
            if count > 1 and key != "messages" and key not in self._log.state.schema.reducers:
                raise InvalidUpdateError(
                    f"Two calls of one reply wrote the state key {key!r}. Give it a reducer: Annotated[T, reducer]."
                )


def _has_error(result: CallFinished) -> bool:
    messages = result.output.update["messages"]
    return any(getattr(message, "status", None) == "error" for message in messages)


def _asks_to_end(results: list[CallFinished]) -> bool:
    if any(result.output.goto == "end" for result in results):
        return True
    return bool(results) and all(result.return_direct for result in results)


def _as_runnable(call: JSON) -> ToolCall | None:
    """Return the call if its arguments are a whole object, even if it failed a check: a wrapper may yet fix it."""
    if "error" not in call:
        if call.get("partial"):
            return None
        return call  # type: ignore[return-value]
    if call.get("kind") not in ("unknown_tool", "schema"):
        return None
    try:
        args = parse_arguments(call["args"])
    except ValueError:
        return None
    return {"name": call["name"], "args": args, "id": call["id"], "type": "tool_call"}
