"""Input that a strict run's tool or hook sends to an agent that has a thread of its own.

The sender starts again after a pause, a crash or a retry, and would send its input again. So each delivery is noted
twice: in the sender's log before it is made, and in the receiver's once the input is there. The receiver's note lasts
until its next input. A delivery that both logs have is carried on, and one that only the sender's has is refused.
"""

from collections.abc import Mapping
from typing import Any

from ..errors import ThreadMismatchError
from ..hooks.requests import Command
from ..hooks.scope import Scope, current_scope
from ..threads.events import NoteWritten
from ..threads.log import ThreadLog
from .definition import Definition

# The owners of the notes in the two logs.
_SENT = "deliveries:sent"
_RECEIVED = "deliveries:received"

_ADVICE = (
    "Sending it could repeat an effect. Give that agent to this one with as_tool(), or run it in a tool with no "
    "checkpointer of its own. To give up this call, send the outer thread a new message."
)


class Delivery:
    """One input on its way from `sender` to the thread whose log is `receiver`."""

    def __init__(self, sender: Scope, receiver: ThreadLog, digest: str) -> None:
        self.sender = sender
        self._receiver = receiver
        self._log = sender.run.log
        # An edit of the call does not undo what was sent before it.
        self._place = f"{self._log.state.step_count}/{sender.path._replace(revision=0)}"
        self._digest = digest
        self._id = ""

    async def begin(self) -> bool:
        """Note the delivery, and return whether it is new. If it is not, the receiver has its input already."""
        with self._log.lock, self.sender.subruns.refusing_after_mismatch():
            self._id = self._next_id()
            noted = self._log.state.notes["run"].get(_SENT, {}).get(self._place, [])
            is_new = self._id not in noted
            if is_new:
                self._require_all_repeated(noted)
                self._log.record(NoteWritten(_SENT, "run", self._place, [*noted, self._id]))
            else:
                self._require_latest_input()
            self.sender.deliveries.append(self._id)
        await self._log.flush()
        return is_new

    async def confirm(self) -> None:
        """Note that the receiver has taken the input."""
        await self._receiver.save(NoteWritten(_RECEIVED, "run", self._id, True))

    def _next_id(self) -> str:
        """A tool that sends an input twice means to. In a hook, it may be a retry by the wrappers further out."""
        prefix = self._log.state.derive("delivery", self._place, self._digest)
        count = sum(each.startswith(prefix) for each in self.sender.deliveries)
        if count and not self.sender.path.is_in_tool:
            raise ThreadMismatchError(f"A hook has already sent this input to an agent's own thread. {_ADVICE}")
        return f"{prefix}#{count}"

    def _require_all_repeated(self, noted: list[str]) -> None:
        if any(each not in self.sender.deliveries for each in noted):
            raise ThreadMismatchError(
                "This tool or hook has started again, and has another input or thread for an agent with a checkpointer "
                f"than it had before. {_ADVICE}"
            )

    def _require_latest_input(self) -> None:
        if self._id not in self._receiver.state.notes["run"].get(_RECEIVED, {}):
            raise ThreadMismatchError(
                "This tool or hook has started again. It has sent this input to an agent's own thread before, but that "
                f"thread has lost it or moved on. {_ADVICE}"
            )


def delivery_of(input: Any, agent: Definition, thread_id: str, receiver: ThreadLog) -> Delivery | None:
    """Return the delivery that a run's input is, if it comes from code that a strict run may start again."""
    sender = strict_caller()
    if sender is None:
        return None
    if isinstance(input, Command) and input.update:
        input = input.update
    elif not isinstance(input, Mapping):
        return None  # Carrying on adds nothing, and an answer names its question.
    digest = sender.run.log.state.derive("input", agent.name, sorted(agent.tools_by_name), thread_id, input)
    return Delivery(sender, receiver, digest)


def strict_caller() -> Scope | None:
    """Return the tool or hook of a strict run that is running now."""
    scope = current_scope.get()
    if scope is None or scope.has_returned or not scope.run.is_strict:
        return None
    return scope
