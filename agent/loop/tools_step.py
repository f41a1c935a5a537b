"""The calls of one reply, run together and stored in order."""

from contextlib import suppress
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Any

from toolcall import BaseTool, ToolMessage
from toolcall._internal.concurrency import gather
from toolcall._internal.json import JSON
from toolcall.messages import ToolCall
from toolcall.messages.arguments import parse_arguments
from toolcall.tools.base import UNKNOWN

from ..errors import InvalidToolCallsError, InvalidUpdateError
from ..hooks.pauses import Pause
from .model_step import ModelStep
from .tool_call import CallRunner, error_result

if TYPE_CHECKING:
    from .run import Run


class ToolStep:
    """Gives every open call one result."""

    def __init__(self, run: "Run") -> None:
        self.run, self.journal = run, run.journal
        self.calls = run.journal.open_calls()
        self.runnable = {call["id"]: whole for call in self.calls if (whole := _runnable(call))}
        self.tools: dict[str, BaseTool] = {}
        self.failed = False

    async def __call__(self) -> None:
        """Run the step. It is left unfinished if a call pauses or raises."""
        await self._find_tools()
        limit = self.run.runtime.config.get("max_concurrency")
        for _, group in groupby(self.calls, lambda call: call["id"] if self._runs_alone(call) else None):
            calls = [call for call in group if call["id"] not in self.journal.results]
            jobs = [partial(self._answer, call) for call in calls if not self.run.is_waiting(call["id"])]
            for outcome in await gather(jobs, limit, self.run.blocking):
                if outcome is not None:
                    raise outcome
            if any(call["id"] not in self.journal.results for call in calls):
                raise Pause
        await self._commit()

    async def close(self, answered: set[str]) -> None:
        """Answer the open calls without running any, because the conversation has moved on."""
        self.calls = [call for call in self.calls if call["id"] not in answered or call["id"] in self.journal.results]
        updates = {
            call["id"]: await self._closing(call) for call in self.calls if call["id"] not in self.journal.results
        }
        for call_id, update in updates.items():
            self.journal.record("tool_result", call=call_id, update=update)
        if self.calls:
            self.journal.record("step", step="tools", update={}, calls=[c["id"] for c in self.calls], next=None)

    async def _closing(self, call: Any) -> JSON:
        """The update that answers `call`: what its tool returned, or else why there is nothing."""
        attempts = self.journal.attempts.get(call["id"])
        if attempts and attempts.returned and not attempts.in_doubt:
            update: JSON = attempts.returned[-1]["update"]
            if any(getattr(message, "tool_call_id", None) == call["id"] for message in update.get("messages", ())):
                with suppress(Exception):
                    self.journal.check(update)
                    return update
        not_run = call.get("error", "This call was not run: the user moved on.")
        text = f"This call did not finish. {UNKNOWN}" if attempts else not_run
        return await self.run.admit.update({"messages": [error_result(call, text)]})

    async def _find_tools(self) -> None:
        run, offered = self.run, self.journal.offered
        known = run.agent.tools_by_name | run.dynamic_tools
        if offered is not None and any(call["name"] in offered and call["name"] not in known for call in self.calls):
            known |= await ModelStep(run).tools_on_offer()  # A wrapper added it, before a pause.
        self.tools = known if offered is None else {name: known[name] for name in offered if name in known}

    def _runs_alone(self, call: Any) -> bool:
        return call["name"] in self.tools and self.tools[call["name"]].sequential

    async def _answer(self, call: Any) -> None:
        run = self.run
        if self.failed:
            return
        try:
            if call["id"] in self.runnable:
                fields = await CallRunner(run, self.runnable[call["id"]], self.tools).result([*self.runnable.values()])
            else:
                refusal = error_result(call, f"Error: {call.get('error', 'The call was cut off.')}")
                fields = {"update": await run.admit.update({"messages": [refusal]}), "refused": True}
            await run.save("tool_result", call=call["id"], **fields)
        except Pause as pause:
            await run.pause(call["id"], pause)
            return
        except BaseException:
            self.failed = True
            raise
        for message in fields["update"]["messages"]:
            run.show(message, "tools")
            if isinstance(message, ToolMessage) and message.tool_call_id == call["id"]:
                run.channel.send("tools", {"event": "tool-finished", "tool_call_id": call["id"], "output": message})
        run.show_update("tools", fields["update"])

    async def _commit(self) -> None:
        run, results = self.run, [self.journal.results[call["id"]] for call in self.calls]
        written = [key for result in results for key in result["update"] if key != "messages"]
        if clashes := [key for key in written if written.count(key) > 1 and key not in run.agent.schema.reducers]:
            raise InvalidUpdateError(
                f"Two calls of one reply wrote the state key {clashes[0]!r}. Give it a reducer: Annotated[T, reducer]."
            )
        strike = None
        if results and all(result.get("refused") for result in results):
            strike = InvalidToolCallsError(f"The last error was: {results[-1]['update']['messages'][-1].text}")
        direct = bool(results) and all(result.get("direct") for result in results)
        answered = "structured_response" in self.journal.state()
        statuses = (getattr(message, "status", None) for result in results for message in result["update"]["messages"])
        # The model wrote its answer before it could know that a call beside it would fail.
        is_stale = "structured_response" in self.journal.values and "error" in statuses
        dropped: JSON = {"drops_answer": True} if is_stale else {}
        over = direct or any(result.get("goto") == "end" for result in results) or (answered and not dropped)
        following = run.agent.stack.first("after_agent" if over else "before_model")
        ids = [call["id"] for call in self.calls]
        await run.commit("tools", {}, following, strike=None if over else strike, calls=ids, **dropped)


def _runnable(call: JSON) -> ToolCall | None:
    """A call whose arguments are a whole object, even if it failed a check: a wrapper may yet mend it."""
    if "error" not in call:
        return None if call.get("partial") else call  # type: ignore[return-value]
    with suppress(ValueError):
        if call.get("kind") in ("unknown_tool", "schema"):
            return {"name": call["name"], "args": parse_arguments(call["args"]), "id": call["id"], "type": "tool_call"}
    return None
