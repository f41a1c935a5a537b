"""The sub-agents that one attempt at a tool is running, and how they stop together."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager
from enum import Enum, auto
from typing import NamedTuple

from toolcall import ToolMessage
from toolcall._internal.concurrency import running_loop
from toolcall._internal.mode import Mode

from ..errors import ThreadMismatchError
from ..threads.events import AgentId
from ..threads.interrupts import Interrupt
from ..threads.log import ThreadLog
from .channel import Channel

_SECONDS_BETWEEN_CHECKS = 0.05


class SubRunId(NamedTuple):
    """What tells one run in a tool from another.

    Attributes:
        identity: A digest of the run's `run_key`, or else of its input.
        settings: Tells apart agents that `agent` does not. It is not stored, since a deploy may change it.
        variant: A digest of those and of the context that the run was given. It is stored, to break ties.
    """

    identity: str
    input_digest: str
    agent: AgentId
    settings: tuple[str, ...]
    variant: str


class Ending(Enum):
    """How a sub-agent's run has stopped."""

    FINISHED = auto()
    FAILED = auto()
    PAUSED = auto()


class InnerRun:
    """A run that a tool or a hook has started.

    Attributes:
        channel: Where the run streams to.
        ending: `None` while the run is going.
        has_stopped: Resolved when it has an `ending`.
    """

    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.ending: Ending | None = None
        self.has_stopped: Future[None] = Future()
        self._task = asyncio.current_task() if running_loop() else None

    @property
    def may_be_given_up(self) -> bool:
        """Whether it is still going, although its task has been told to stop or its stream is not being read."""
        task = self.channel.reader or self._task
        is_being_cancelled = task is not None and task.cancelling() > 0
        return self.ending is None and (is_being_cancelled or self.channel.reader_is_away)

    def end(self, ending: Ending) -> None:
        """Say how the run has stopped, unless that has been said."""
        if self.ending is None:
            self.ending = ending
            self.has_stopped.set_result(None)


class Claim(InnerRun):
    """A sub-agent's run, with the log that an attempt at a tool has opened for it.

    Attributes:
        is_reopened: An earlier run in this same attempt has had the log.
        error: What it has raised.
    """

    def __init__(self, run: SubRunId, log: ThreadLog, is_reopened: bool) -> None:
        super().__init__(Channel())
        self.run = run
        self.log = log
        self.is_reopened = is_reopened
        self.error: Exception | None = None

    @property
    def has_answered(self) -> bool:
        """Whether it has ended in an answer of its own, and not in a limit's or a failure's words."""
        values = self.log.state.values
        if self.ending is not Ending.FINISHED or not values["messages"]:
            return False
        last = values["messages"][-1]
        if isinstance(last, ToolMessage):
            return last.status != "error"
        return "structured_response" in values or getattr(last, "finish_reason", None) == "stop"


class SubRuns:
    """The runs inside one attempt at a tool.

    Attributes:
        claims: The logs that they have opened, by key.
        on_separate_threads: Those of agents with a checkpointer, by key.
        reached_threads: The keys of those that have got as far as their logs.
        questions: What those that have paused are waiting on, by interrupt id.
        mismatch: Why one of them was refused a log. The tool cannot catch that, or hide it behind a pause.
        is_closed: The attempt is over without a result, so none of them may start a step or a tool.
        skippable_logs: By its path and key, how often each log had acted when a person allowed the tool to skip it.
    """

    def __init__(self, skippable_logs: Mapping[tuple[str, str], int] | None = None) -> None:
        self.skippable_logs = skippable_logs or {}
        self.claims: dict[str, Claim] = {}
        self.on_separate_threads: dict[str, InnerRun] = {}
        self.reached_threads: set[str] = set()
        self.questions: dict[str, Interrupt] = {}
        self.mismatch: Exception | None = None
        self.is_closed = False

    @contextmanager
    def refusing_after_mismatch(self) -> Iterator[None]:
        """Remember a mismatch that this block raises. Once there has been one, the block is not entered."""
        if self.mismatch is not None:
            raise self.mismatch
        try:
            yield
        except ThreadMismatchError as mismatch:
            self.mismatch = mismatch
            raise

    async def pause_together(self, own: Claim, questions: Sequence[Interrupt], mode: Mode) -> list[Interrupt]:
        """Wait for the other runs to end or pause too, and return the questions of them all.

        A pause unwinds the whole tool, and `gather` or a task group would cut the others off in the middle of a call.
        """
        self.questions |= {question.id: question for question in questions}
        own.end(Ending.PAUSED)
        if not mode.blocking:
            await asyncio.sleep(0)  # Lets the tasks that were created with this one begin.
        await self._wait_for_all(mode)
        self.is_closed = True
        return list(self.questions.values())

    async def close(self, mode: Mode) -> None:
        """Let the runs finish the calls that they have started, and start no more."""
        self.is_closed = True
        await self._wait_for_all(mode)

    def started_tools(self) -> dict[str, list[str]]:
        """Return, for each log's key, the tool of each call that may have taken effect."""
        names = {}
        for key, claim in list(self.claims.items()):
            with claim.log.lock:
                names[key] = list(claim.log.state.started_calls.values())
        return names

    async def _wait_for_all(self, mode: Mode) -> None:
        if mode.blocking and running_loop() is not None:
            return  # Blocking here would block the loop that the others may be running on.
        while running := self._running():
            if mode.blocking:
                wait(running, timeout=_SECONDS_BETWEEN_CHECKS)
            else:
                await asyncio.wait([asyncio.wrap_future(future) for future in running], timeout=_SECONDS_BETWEEN_CHECKS)

    def _running(self) -> list[Future[None]]:
        """A run whose stream is not being read is left out, since its reader may be the very code that waits."""
        unfinished = [claim for claim in list(self.claims.values()) if claim.ending is None]
        return [claim.has_stopped for claim in unfinished if not claim.channel.is_waiting_for_reader]
