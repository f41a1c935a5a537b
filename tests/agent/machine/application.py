"""One thread of a deployed application, and the commands that people send to it."""

import asyncio
import itertools
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from toolcall.agent import Command, ResumeError, ThreadStoreError

from . import ledger
from .plans import Release
from .reviewer import Reviewer, subject
from .versions import ThreadMismatchError
from .worker import FUSE_MESSAGE, Database, Killed, Worker

THREAD = {"configurable": {"thread_id": "t"}}


@dataclass(frozen=True)
class Delivery:
    """How a command is run. With `killed_after`, the worker dies when it has stored that many events."""

    way: str = "invoke"
    killed_after: int | None = None


class Application:
    """Runs each command in a new worker, and keeps what the people outside would remember.

    Attributes:
        questions: Every question that has been shown, the oldest first.
        used: The answers that were accepted, by their questions' ids.
        error: What ended the last command, if it raised.
    """

    def __init__(self, plan, strict):
        self.plan = plan
        self.strict = strict
        self.release = Release()
        self.ledger = ledger.Ledger(strict)
        self.questions = []
        self.used = {}
        self.error = None
        self._asked_by = {}
        self._may_mismatch = any(team.may_lose_its_logs for team in plan.teams())
        self._clock = itertools.count()
        self._folder = tempfile.TemporaryDirectory()
        self._database = Database(Path(self._folder.name, "threads.db"))
        self.snapshot = self._worker().build(plan, strict).get_state(THREAD)

    def close(self):
        self._database.close()
        self._folder.cleanup()

    @property
    def pending(self):
        return sorted(self.snapshot.interrupts, key=subject)

    @property
    def was_killed(self):
        if isinstance(self.error, ThreadStoreError):
            return FUSE_MESSAGE in str(self.error)
        return isinstance(self.error, Killed)

    @property
    def met_a_mismatch(self):
        """Whether the last command would not guess which log or notes were whose, and had a reason not to know."""
        has_lost_its_context = isinstance(self.error, RuntimeError) and "copy_context" in str(self.error)
        return self._may_mismatch and (has_lost_its_context or isinstance(self.error, ThreadMismatchError))

    @property
    def was_refused(self):
        return isinstance(self.error, ResumeError) or self.met_a_mismatch

    def describe(self):
        lines = [self.plan, self.release, f"strict_approval={self.strict}", "The ledger:", *self.ledger.entries]
        return "\n".join(map(str, lines))

    def deploy(self, **changes):
        self.release = replace(self.release, **changes)
        self._may_mismatch = True

    def ask(self, delivery):
        """Send a new task, for a new payee."""
        ref = f"t{next(self._clock)}"
        payee = f"{ref}@example.com"
        self.ledger.orders[ref] = ledger.Order(payee)
        self.send({"messages": f"{ref} {payee}"}, delivery)

    def answer(self, questions, choices, delivery, by_id=True):
        answers = {question.id: self._reviewer(question).answer(question, choices) for question in questions}
        entries = []
        for answer in answers.values():
            entries += answer.entries
        values = {question_id: answer.value for question_id, answer in answers.items()}
        resume = values if by_id else values[questions[0].id]
        self.send(Command(resume=resume), delivery, entries)

        was_cut_short = self.was_killed or self.met_a_mismatch
        is_lost = was_cut_short and any(question in self.pending for question in questions)
        if is_lost or isinstance(self.error, ResumeError):
            self.ledger.withdraw(entries)
        else:
            self.used |= values

    def send(self, input, delivery, entries=()):
        self.ledger.entries += [ledger.Command(carries_on=input is None), *entries]
        self._run(lambda agent: _invoke(agent, input, delivery.way), delivery.killed_after)

    def update_state(self, values):
        self._run(lambda agent: agent.update_state(THREAD, values), killed_after=None)

    def _reviewer(self, question):
        return Reviewer(self.ledger.orders, self._asked_by[question.id], self.release)

    def _worker(self):
        return Worker(self.release, self.ledger, self._database, next(self._clock))

    def _run(self, command, killed_after):
        worker = self._worker()
        agent = worker.build(self.plan, self.strict)
        self._database.set_fuse(killed_after)
        self.error = None
        try:
            command(agent)
        except (Exception, Killed) as error:
            self.error = error
        worker.exit()

        self.snapshot = agent.get_state(THREAD)
        for question in self.pending:
            if question not in self.questions:
                self.questions.append(question)
                self._asked_by[question.id] = self.release


def _invoke(agent, input, way):
    match way:
        case "invoke":
            agent.invoke(input, THREAD)
        case "ainvoke":
            asyncio.run(agent.ainvoke(input, THREAD))
        case "stream":
            list(agent.stream(input, THREAD))
