"""One tool call, through the wrappers to the function. This is where a side effect is kept from repeating."""

import asyncio
import copy
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from toolcall import BaseTool, ToolMessage
from toolcall._internal.concurrency import wait
from toolcall._internal.json import JSON
from toolcall._internal.mode import ASYNC, Mode
from toolcall.messages import ToolCall
from toolcall.tools.base import UNKNOWN, BadReturnError, OutcomeUnknownError, ToolArgumentError
from toolcall.tools.execution import can_run, prepare_call
from toolcall.wire.toolset import unknown_tool

from ..errors import ToolTimeoutError
from ..hooks.pauses import Pause, Review, Scope, WouldRun, entered, interrupt, rehearsing
from ..hooks.requests import Command, ToolCallRequest
from ..hooks.runtime import CallRuntime
from ..threads.journal import Attempts
from ..threads.schema import detached
from .spans import traced_attempt

if TYPE_CHECKING:
    from .run import Run


def error_result(call: Any, text: str) -> ToolMessage:
    """The result that tells the model why `call` has no other."""
    return ToolMessage(text, tool_call_id=call["id"], name=call["name"], status="error")


class CallRunner:
    """Runs one call, picking up from whatever the journal already has about it."""

    def __init__(self, run: "Run", call: ToolCall, tools: dict[str, BaseTool]) -> None:
        self.run, self.call, self.tools, self.id = run, call, tools, call["id"]
        # An answer given about a call is not one about that call as it is after an edit.
        revision, earlier = run.journal.revisions[self.id], self._attempts
        self.scope = Scope(run, f"{self.id}~{revision}" if revision else self.id)
        self.crashed_at = earlier.started if earlier.in_doubt else None
        # A wrapper that starts again would repeat its failed attempt before it heard the answer to its question.
        confirms = earlier.questioned or run.runtime.config.get("confirm_retries")
        self.failed_at = earlier.started if confirms and earlier.outcome == "raised" else None
        self.bad_return: Exception | None = None
        self.to_replay, self.raised = earlier.returned.copy(), earlier.raised.copy()
        self.unaccounted = earlier.in_doubt or earlier.unknown or bool(earlier.returned)
        self.returns = 0
        self.refused = False
        self.admitted: tuple[Any, JSON] | None = None

    @property
    def _attempts(self) -> Attempts:
        return self.run.journal.attempts.get(self.id) or Attempts()

    async def result(self, batch: Sequence[ToolCall]) -> JSON:
        """The fields of the call's `tool_result` event."""
        run = self.run
        state = detached(run.journal.values)
        key = run.journal.derive("call", self.id)
        runtime = CallRuntime(**vars(run.runtime), state=state, tool_call_id=self.id, idempotency_key=key)
        tool = self.tools.get(self.call["name"])
        call = copy.deepcopy(self.call) if run.agent.stack.hooks["wrap_tool_call"] else self.call  # They may edit it.
        request = ToolCallRequest(tool_call=call, tool=tool, state=state, runtime=runtime, batch=batch)
        try:
            with entered(self.scope):
                output = await run.agent.stack.wrap("wrap_tool_call", self._handle, _checked, run.blocking)(request)
        except OutcomeUnknownError as error:
            output = error_result(self.call, f"Error: {error}")
        if self.bad_return is not None:
            raise self.bad_return
        if self.unaccounted and isinstance(output, ToolMessage) and output.status == "error":
            # Refused this time, as by a limit or a check of its arguments, it must not read as never having run.
            output = error_result(self.call, f"{output.text}\nThis call was started once before. {UNKNOWN}")
        # The filters have seen this very result if no wrapper changed it.
        unchanged = self.admitted is not None and _same(self.admitted[0], _parts(output))
        fields = self.admitted[1] if self.admitted and unchanged else await self._admit(output)
        answers = [m for m in fields["update"].get("messages", ()) if getattr(m, "tool_call_id", None) == self.id]
        if len(answers) != 1:
            raise ValueError(
                f"The Command from {self.call['name']} must answer its call, once: "
                'update={"messages": [ToolMessage("...", tool_call_id=runtime.tool_call_id)]}.'
            )
        failed = answers[0].status == "error"
        tool = self.tools.get(self._attempts.last.get("name", self.call["name"]), tool)
        flags = {"refused": self.refused and failed, "direct": tool is not None and tool.return_direct and not failed}
        return {**fields, **{name: True for name, is_set in flags.items() if is_set}}

    async def _handle(self, request: ToolCallRequest) -> ToolMessage | Command:
        if not isinstance(request, ToolCallRequest):
            raise TypeError(f"A wrap_tool_call passed {request!r:.80} to its handler. Pass it the request.")
        tool, name, args = request.tool, request.tool_call["name"], request.tool_call["args"]
        self.refused = True
        if tool is None or not can_run(tool):
            why = unknown_tool(name, self.tools) if tool is None else f"The tool {name} cannot be run here."
            return error_result(self.call, f"Error: {why}")
        changed = {} if args == self.call["args"] else {"args": await self.run.admit.arguments(tool.name, args)}
        earlier = self._returned_before(tool.name, changed.get("args"))
        try:  # Arguments that were good when the tool ran, such as a date to come, need not be so now.
            prepared = None if earlier else prepare_call(tool, args, request.runtime, Mode.of(bool(self.run.blocking)))
        except ToolArgumentError as error:
            return error_result(self.call, f"Error: {error}")
        self.refused = False
        if rehearsing.get():
            raise WouldRun
        self.unaccounted = False
        if earlier:
            self.to_replay = [event for event in self.to_replay if event is not earlier]
            self.returns += 1
            return replayed(earlier)
        return self._instead(tool) or await self._attempt(tool, prepared, changed)

    def _returned_before(self, name: str, args: JSON | None) -> JSON | None:
        """The logged return that stands for this attempt, if the wrappers are going over old ground."""
        returned = [event for event in self.to_replay if event["name"] == name]
        if same := [event for event in returned if event.get("args") == args]:
            return same[0]
        raised = any((event["name"], event.get("args")) == (name, args) for event in self.raised)
        return returned[0] if returned and not raised else None  # A wrapper may add something new each time.

    def _instead(self, tool: BaseTool) -> ToolMessage | None:
        """The result to give rather than run the tool, if an earlier attempt may have taken effect."""
        attempts, veto = self._attempts, self.run.journal.vetoes.get(self.id)
        if veto and veto not in self.scope.heard and not attempts.started:  # Whatever asked has since been removed.
            return error_result(self.call, "A reviewer did not approve this call, so it was not run.")
        if self.to_replay and not tool.idempotent:  # Another attempt has taken effect, as a fallback for this one.
            return self._ask(self.to_replay[0], tool)
        if attempts.started == self.failed_at and not (tool.idempotent or getattr(tool, "keeps_own_log", False)):
            return self._ask(attempts.last, tool)
        is_same = attempts.last.get("name") == tool.name
        if (is_same and tool.idempotent) or not (attempts.in_doubt or attempts.unknown):
            return None
        if attempts.started != self.crashed_at:
            return error_result(self.call, f"Error: {attempts.last['name']} gave no result. {UNKNOWN}")
        return None if is_same and getattr(tool, "keeps_own_log", False) else self._ask(attempts.last, tool)

    def _ask(self, attempt: JSON, tool: BaseTool) -> ToolMessage | None:
        """Have a person say whether `tool` runs in spite of an earlier `attempt`."""
        call = {"tool_call_id": self.id, "name": attempt["name"], "args": attempt.get("args", self.call["args"])}
        review = Review(tool_call_id=self.id, name=attempt["name"], allowed_decisions=["approve", "respond", "reject"])
        key = f"{self.id}/doubt/{self._attempts.started}"
        (decision,) = interrupt({"type": "tool_in_doubt", **call}, key=key, reviews=[review])
        if decision["type"] == "respond":
            return ToolMessage(decision["message"], tool_call_id=self.id, name=tool.name)
        told = f"It was interrupted, and a reviewer chose not to run it again. {UNKNOWN} {decision['message'] or ''}"
        return None if decision["type"] == "approve" else error_result(self.call, told.strip())

    async def _attempt(self, tool: BaseTool, prepared: Any, changed: JSON) -> ToolMessage | Command:
        run = self.run
        shown = {"tool_name": tool.name, "input": changed.get("args", self.call["args"])}
        run.channel.send("tools", {"event": "tool-started", "tool_call_id": self.id, **shown})
        await run.channel.drain()
        name = f"{self.scope.name}/{self.returns}" + (f"/{tool.name}" if tool.name != self.call["name"] else "")
        scope = Scope(run, name, in_tool=True, is_agent=getattr(tool, "keeps_own_log", False))
        scope.follows_failure = self._attempts.outcome == "raised"
        await run.save("tool_started", call=self.id, name=tool.name, **changed)
        try:
            with entered(scope):
                work = self._within_timeout(tool, prepared)
                output = await traced_attempt(work, run, tool.name, self.id, shown["input"])
        except BadReturnError as error:
            self.bad_return, output = error, self._withheld(tool)
        except OutcomeUnknownError as error:
            await run.save("tool_ended", call=self.id, outcome="unknown")
            if tool.idempotent:
                raise
            return error_result(self.call, f"Error: {error}")
        except (Exception, Pause) as error:
            await run.save("tool_ended", call=self.id, outcome="paused" if isinstance(error, Pause) else "raised")
            if isinstance(error, Exception) and "tools" in run.channel.modes:
                text = await run.admit.error_text(error)
                run.channel.send("tools", {"event": "tool-error", "tool_call_id": self.id, "message": text})
            raise
        self.returns += 1
        await self._keep(tool, output)
        return _checked(output, f"The tool {tool.name}")

    async def _keep(self, tool: BaseTool, output: Any) -> None:
        """Log that the tool returned, whatever is wrong with what it returned."""
        ended = {"call": self.id, "outcome": "returned", "name": tool.name}
        try:
            self.run.journal.record("tool_ended", **ended, **(fields := await self._admit(output)))
            self.admitted = _parts(output), fields
        except Exception:
            # Raised from here, it would look to a retrying wrapper like a failure of the tool, and so would an
            # error result. It is met again outside the wrappers.
            self.run.journal.record("tool_ended", **ended, update={"messages": [self._withheld(tool)]})
        await self.run.flush()

    def _withheld(self, tool: BaseTool) -> ToolMessage:
        text = f"{tool.name} ran, but its result could not be kept. Do not repeat it."
        return ToolMessage(text, tool_call_id=self.id, id=self.run.journal.derive("withheld", self.id))

    async def _within_timeout(self, tool: BaseTool, prepared: Any) -> Any:
        blocking = self.run.blocking
        if tool.timeout is None:
            return await prepared.run(self.id, Mode.of(bool(blocking)))

        async def limited() -> Any:
            task = asyncio.ensure_future(prepared.run(self.id, ASYNC))
            try:
                done, _ = await asyncio.wait([task], timeout=tool.timeout)
            except asyncio.CancelledError:
                task.cancel()
                await asyncio.wait([task])
                raise
            task.cancel()
            if not done:
                raise ToolTimeoutError(f"{tool.name} timed out after {tool.timeout:g} seconds.")
            return task.result()

        return await wait(limited(), blocking)

    async def _admit(self, output: ToolMessage | Command) -> JSON:
        if isinstance(output, ToolMessage):
            answer = copy.copy(output)
            answer.tool_call_id, answer.name = self.id, output.name or self.call["name"]
            if not answer.id or answer.id in self.run.journal.message_ids:
                answer.id = self.run.admit.new_id()
            return {"update": {"messages": [await self.run.admit.message(answer)]}}
        if output.goto not in (None, "end", "__end__", "model"):
            raise ValueError(f'A tool\'s Command can go to "end" or "model", not to {output.goto!r}.')
        update = await self.run.admit.update(output.update)
        for message in update.get("messages", ()):
            if isinstance(message, ToolMessage) and message.tool_call_id == self.id:
                message.name = message.name or self.call["name"]
        return {"update": update, "command": True, **({"goto": output.goto.strip("_")} if output.goto else {})}


def replayed(event: JSON) -> ToolMessage | Command:
    """What a tool returned, from the event that logged it."""
    if event.get("command"):
        return Command(update=dict(event["update"]), goto=event.get("goto"))
    return copy.copy(event["update"]["messages"][0])  # type: ignore[no-any-return]


def _parts(output: Any) -> tuple[Any, ...]:
    """What a wrapper could replace in a result. Nothing for blocks or a `Command`, which can be edited in place."""
    if isinstance(output, ToolMessage) and isinstance(output.content, str):
        return output.content, output.status, output.artifact, output.name, output.id
    return ()


def _same(kept: tuple[Any, ...], now: tuple[Any, ...]) -> bool:
    """Compared by identity, since an artifact may not support `==`."""
    return bool(kept and now) and all(map(operator.is_, kept, now))


def _checked(output: Any, label: str) -> ToolMessage | Command:
    if not isinstance(output, ToolMessage | Command):
        raise TypeError(f"{label} returned {output!r:.80}. Return what handler(request) gives, or a ToolMessage.")
    return output
