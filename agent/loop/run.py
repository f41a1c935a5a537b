"""The loop: take an input, then run steps until the end or a pause."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from toolcall import AIMessage, BaseMessage, ToolMessage
from toolcall._internal.concurrency import running_loop
from toolcall._internal.json import JSON, omit
from toolcall.errors import StructuredOutputValidationError
from toolcall.messages.types import all_calls, printable

from ..errors import GraphRecursionError, InvalidToolCallsError, NoCheckpointerError
from ..hooks.pauses import Pause, Scope, entered
from ..hooks.requests import NO_ANSWER, Command
from ..hooks.runtime import Runtime
from ..hooks.stack import JUMPS, Hook
from ..threads.access import uninterrupted
from ..threads.journal import Journal
from ..threads.schema import detached
from .admission import Admission
from .decisions import match_answers
from .model_step import ModelStep
from .streaming import Channel
from .tools_step import ToolStep

if TYPE_CHECKING:
    from ..agent import Agent

DEFAULT_RECURSION_LIMIT = 200


class Run:
    """One call of an agent. All that it learns is in `journal`, so another process can carry on from any point."""

    def __init__(
        self, agent: "Agent", journal: Journal, runtime: Runtime[Any], channel: Channel, blocking: bool
    ) -> None:
        self.agent, self.journal, self.runtime, self.channel, self.blocking = agent, journal, runtime, channel, blocking
        self.callers_loop = running_loop()
        self.admit = Admission(self)
        self.dynamic_tools: dict[str, Any] = {}

    async def begin(self, input: Any) -> None:
        """Take new input, an answer to a pause, or `None` to carry on."""
        journal, schema = self.journal, self.agent.schema
        with entered(Scope(self, "input")):
            if isinstance(input, Command):
                await self._resume(input)
            elif input is not None:
                hidden = {*schema.private, "structured_response"}
                update = await self.admit.update({key: value for key, value in input.items() if key not in hidden})
                journal.check(update)
                answered = {m.tool_call_id for m in update.get("messages", ()) if isinstance(m, ToolMessage)}
                await ToolStep(self).close(answered)
                journal.record("step", step="input", update=update, next=self.agent.stack.first("before_agent"))
            elif not journal.steps:
                raise ValueError('There is no run to continue on this thread. Start one with {"messages": ...}.')
        await self.flush()
        self._show_state()

    async def _resume(self, command: Command) -> None:
        journal, answers = self.journal, {}
        if command.goto:
            raise ValueError("An input cannot use goto. To skip the open calls, send a new message.")
        if command.resume is not NO_ANSWER:
            given = match_answers(command.resume, journal.pending, self.agent.tools_by_name)
            answers = {key: await self.admit.answer(answer) for key, answer in given.items()}
        update = await self.admit.update(command.update)
        journal.check(update, answers=answers)
        if update:
            journal.record("edit", update=update)
        if answers:
            journal.record("resume", answers=answers)

    async def proceed(self) -> None:
        """Run steps until there are none, or something pauses."""
        journal, agent = self.journal, self.agent
        limit = self.runtime.config.get("recursion_limit")
        limit = DEFAULT_RECURSION_LIMIT if limit is None else limit
        steps = hooks = 0
        while (step := self._next_step()) is not None and not self.is_waiting(step):
            await self.channel.drain()
            if step in agent.interrupt_before and not journal.held_before:
                return await self.save("breakpoint")
            hook = agent.stack.state_hooks.get(step)
            steps, hooks = (steps, hooks + 1) if hook else (steps + 1, 0)
            if steps > limit or hooks > limit * len(agent.stack.state_hooks):
                raise GraphRecursionError(
                    f"The run has not finished after {limit} steps. If it needs more, "
                    'raise the limit: config={"recursion_limit": ...}.'
                )
            try:
                with entered(Scope(self, step)):
                    await (self._hook(hook) if hook else ModelStep(self)() if step == "model" else self._tools())
            except Pause as pause:
                return await self.pause(step, pause)
            if step in agent.interrupt_after:
                break
        return None

    async def _tools(self) -> None:
        replaced = self.journal.notes["run"].get("model", {}).get("replaced_tools")
        if replaced and not self.dynamic_tools and self.journal.open_calls():
            self.dynamic_tools = await ModelStep(self).tools_on_offer()  # The reply came before a pause.
        await ToolStep(self)()

    def _next_step(self) -> str | None:
        step, stack = self.journal.next, self.agent.stack
        if step is None or step in stack.state_hooks or step in ("model", "tools"):
            return step
        return stack.first(step.rpartition(".")[2])  # The thread was paused in middleware that has since gone.

    def _after_reply(self) -> str | None:
        """Where the run goes once the `after_model` hooks have seen a reply."""
        journal, reply = self.journal, self.journal.last_reply()
        if journal.open_calls():
            return "tools"
        sent_back = journal.strikes and reply and reply is not journal.values["messages"][-1]
        goes_on = sent_back or (reply and (all_calls(reply) or reply.response_metadata.get("paused")))
        answered = "structured_response" in journal.values
        return self.agent.stack.first("before_model" if goes_on and not answered else "after_agent")

    async def _hook(self, hook: Hook) -> None:
        journal = self.journal
        watched = (journal.last_reply(), *journal.values["messages"][-1:]) if journal.stored else ()
        latest = {message.id: message for message in watched if message}
        before = {key: _fingerprint(message) for key, message in latest.items()}
        given = await hook.call(detached(journal.values), self.runtime, blocking=self.blocking)
        # An edit in place holds in this process, so it must hold in the one that resumes.
        if edited := [message for key, message in latest.items() if _fingerprint(message) != before[key]]:
            journal.record("edit", update=await self.admit.update({"messages": edited}))
        if isinstance(given, Command):
            given = {"jump_to": given.goto and given.goto.strip("_"), **(given.update or {})}
        if not isinstance(given, Mapping | None):
            raise TypeError(f"{hook.label} returned {given!r:.80}. Return a dict of state updates, or None.")
        following = self.agent.stack.following(hook.label)
        if (jump := (given or {}).get("jump_to")) is not None:
            if jump not in hook.jumps:
                raise ValueError(
                    f"{hook.label} jumped to {jump!r} without declaring it. Add @hook_config(can_jump_to=[{jump!r}]), "
                    f"or can_jump_to= on its decorator. The places are: {', '.join(JUMPS)}."
                )
            is_last_phase = jump == "end" and hook.label.endswith(".after_agent")
            following = None if is_last_phase else self.agent.stack.first(JUMPS[jump])
        update = await self.admit.update(given)
        known = journal.message_ids
        new = [m for m in update.get("messages", ()) if isinstance(m, AIMessage | ToolMessage) and m.id not in known]

        def show() -> None:
            for message in new:
                self.show(message, hook.label)

        await self.commit(hook.label, update, following, jumped=jump is not None, show=show)

    async def commit(
        self,
        step: str,
        update: JSON,
        following: str | None,
        *,
        extra: Sequence[JSON] = (),
        jumped: bool = False,
        strike: Exception | None = None,
        show: Callable[[], object] | None = None,
        **fields: Any,
    ) -> None:
        """End a step: log its updates and what comes next, and then stream it."""
        journal = self.journal
        if strike is not None:
            fields["strikes"] = journal.strikes + 1
        with journal.lock:
            journal.record("step", step=step, update=update, next=following, **fields)
            for later in extra:
                journal.record("edit", update=later)
            if following == "tools" and not jumped and (chosen := self._after_reply()) != "tools":
                journal.record("route", next=chosen)
        await self.flush()
        if show is not None and "messages" in self.channel.modes:
            show()
        if step != "tools":
            self.show_update(step, update)
        for later in extra:
            self.show_update(step, later)
        if update or extra or step == "tools":
            self._show_state()
        if strike is not None and journal.strikes >= self.agent.max_invalid_replies:
            if isinstance(strike, StructuredOutputValidationError):
                raise strike
            message = f"{journal.strikes} replies in a row had no tool call that could run. {strike}"
            raise InvalidToolCallsError(message) from (None if isinstance(strike, InvalidToolCallsError) else strike)

    async def pause(self, task: str, pause: Pause) -> None:
        """Log the questions that `task` is waiting on."""
        if not self.journal.stored:
            raise NoCheckpointerError(
                "The run paused, but could never be resumed. Build the agent with a checkpointer, "
                'such as checkpointer=InMemorySaver(), and pass {"configurable": {"thread_id": ...}}.'
            ) from None
        if pause.interrupts:
            await self.save("pause", task=task, interrupts=[dict(vars(asked)) for asked in pause.interrupts])

    async def report_usage(self, reply: Any, blocking: bool) -> None:
        """Tell every `on_usage` what a model's `reply` cost, if it says."""
        if usage := getattr(reply, "usage_metadata", None):
            for hook in self.agent.stack.hooks["on_usage"]:
                await hook.call(copy.deepcopy(usage), self.runtime, blocking=blocking)

    def is_waiting(self, task: str) -> bool:
        """Whether `task` paused, and none of its questions has been answered."""
        asked = self.journal.waiting.get(task)
        return bool(asked) and all(key in self.journal.pending for key in asked or ())

    async def save(self, kind: str, /, **fields: Any) -> None:
        """Log an event, and wait until it is stored."""
        self.journal.record(kind, **fields)
        await self.flush()

    async def flush(self) -> None:
        """Wait until all that has been logged is stored."""
        if self.journal.stored:
            await uninterrupted(self.journal.flush, self.blocking or not self.journal.waits_on_io)

    def result(self) -> JSON:
        """The public state, and the pending questions if there are any."""
        state, pending = self.journal.state(), list(self.journal.pending.values())
        if self.journal.next == "tools":  # An answer does not stand until the calls beside it have succeeded.
            state = omit(state, "structured_response")
        return self.agent.schema.public(state) | ({"__interrupt__": pending} if pending else {})

    def show(self, message: BaseMessage, step: str, **metadata: Any) -> None:
        """Send a message or chunk to the `"messages"` stream."""
        if "messages" in self.channel.modes:
            self.channel.send(
                "messages", (message, {"langgraph_node": step, "agent_name": self.agent.name, **metadata})
            )

    def show_update(self, step: str, update: JSON) -> None:
        """Send a step's update to the `"updates"` stream."""
        if self.agent.debug:
            print(printable(f"[{step}] {self.agent.schema.public(update) or None}"))
        if "updates" in self.channel.modes:
            self.channel.send("updates", {step: self.agent.schema.public(update) or None})

    def _show_state(self) -> None:
        if "values" in self.channel.modes:
            self.channel.send("values", self.agent.schema.public(self.journal.state()))


def _fingerprint(message: BaseMessage) -> object:
    content = message.content
    return content if isinstance(content, str) else repr(content), repr(getattr(message, "tool_calls", None))
