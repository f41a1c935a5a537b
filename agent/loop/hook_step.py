"""One call of a state hook, such as `before_model`."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from toolcall import AIMessage, BaseMessage, ToolMessage
from toolcall._internal.mode import Mode

from ..hooks.requests import Command
from ..hooks.runtime import Runtime
from ..hooks.stack import JUMPS, Stack
from ..threads.events import StateEdited, StepEnded
from ..threads.log import ThreadLog
from ..threads.schema import detached
from ..threads.steps import Step
from .admission import Admission
from .reporter import Reporter
from .step_result import StepResult


class HookSteps:
    """Runs the state hooks of one run."""

    def __init__(
        self, stack: Stack, log: ThreadLog, runtime: Runtime[Any], admit: Admission, reporter: Reporter, mode: Mode
    ) -> None:
        self._stack = stack
        self._log = log
        self._runtime = runtime
        self._admit = admit
        self._reporter = reporter
        self._mode = mode

    async def run(self, step: Step) -> StepResult:
        """Call the hook of `step`, and return its update and where it leads."""
        state = self._log.state
        hook = self._stack.state_hooks[step]
        watched = [(message, _fingerprint(message)) for message in self._latest_messages()]

        returned = await hook.call(detached(state.values), self._runtime, mode=self._mode)

        # An edit in place holds in this process, so it must hold in the one that resumes.
        edited = [message for message, before in watched if _fingerprint(message) != before]
        if edited:
            self._log.record(StateEdited(await self._admit.update({"messages": edited})))

        given = _as_update(returned, hook.label)
        jump = given.get("jump_to")
        following = self._following(step, jump)
        update = await self._admit.update(given)

        new_messages: list[BaseMessage] = []
        for message in update.get("messages", ()):
            if isinstance(message, AIMessage | ToolMessage) and message.id not in state.message_ids:
                new_messages.append(message)
        return StepResult(
            StepEnded(step, update, following),
            jumped=jump is not None,
            stream_messages=partial(self._stream, new_messages, step),
        )

    def _latest_messages(self) -> list[BaseMessage]:
        """Return the messages that a hook is likely to edit in place: the last reply, and the last of all."""
        if not self._log.is_stored:
            return []
        state = self._log.state
        candidates = [state.last_reply(), *state.values["messages"][-1:]]
        by_id = {message.id: message for message in candidates if message}
        return list(by_id.values())

    def _following(self, step: Step, jump: str | None) -> Step | None:
        if jump is None:
            return self._stack.following(step)
        if jump not in self._stack.state_hooks[step].jumps:
            raise ValueError(
                f"{step} jumped to {jump!r} without declaring it. Add @hook_config(can_jump_to=[{jump!r}]), "
                f"or can_jump_to= on its decorator. The places are: {', '.join(JUMPS)}."
            )
        return self._stack.jump_target(step, jump)

    def _stream(self, messages: list[BaseMessage], step: Step) -> None:
        for message in messages:
            self._reporter.message(message, step)


def _as_update(returned: Any, label: str) -> Mapping[str, Any]:
    if returned is None:
        return {}
    if isinstance(returned, Command):
        jump = returned.goto and returned.goto.strip("_")  # "__end__" is "end".
        return {"jump_to": jump, **(returned.update or {})}
    if not isinstance(returned, Mapping):
        raise TypeError(f"{label} returned {returned!r:.80}. Return a dict of state updates, or None.")
    return returned


def _fingerprint(message: BaseMessage) -> object:
    content = message.content
    if not isinstance(content, str):
        content = repr(content)
    calls = repr(getattr(message, "tool_calls", None))
    return content, calls
