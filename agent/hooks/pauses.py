"""Pausing a run for an answer from outside."""

import itertools
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from toolcall.tools.resolved import for_comparison, to_plain

from ..threads.interrupts import Binding, Interrupt, Review
from .placeholders import reveal
from .scope import RunHandle, Scope, current_scope, current_wrapper, require_scope


class Pause(BaseException):
    """Unwinds a hook or tool. It is not an `Exception`, so that no wrapper takes it for a failure.

    With no interrupts it only stops the task: they have been logged already, or are an outer run's.
    """

    def __init__(self, *interrupts: Interrupt) -> None:
        super().__init__(*interrupts)
        self.interrupts = interrupts


class Stop(Pause):
    """Unwinds a tool from a place where nothing was asked, so the tool may have had effects by then.

    A sub-agent raises it when it is stopped for another's sake. Its interrupts are those others' questions.
    """


def interrupt(value: Any, *, key: str | None = None, reviews: Sequence[Review] = ()) -> Any:
    """Pause the run with the question `value`, or return the answer once there is one.

    On `Command(resume=...)` the hook or tool starts again from its first line, so call this before any effect.

    Args:
        value: What the caller finds under `"__interrupt__"`.
        key: Names the question. Calls of one reply that use the same key share one pause and its answer.
        reviews: Makes it a question about calls. The answer is then checked before it is stored, and comes back
            as a list with a decision for each review.
    """
    scope = require_scope("interrupt")
    binding = Binding(digest=_digest(scope, value))
    if key is None:
        scope.question_count += 1
        key = f"{scope.path}#{scope.question_count}"
        if asker := current_wrapper.get():
            binding["asker"] = asker

    rounds = question_ids(scope.run, key)
    while True:
        interrupt_id = next(rounds)
        answered = find_answer(scope.run, interrupt_id)
        if answered is None:
            raise pause_on(scope, Interrupt(value, interrupt_id, tuple(reviews), binding))
        if _holds_for(answered.question, binding, scope):
            scope.answers_used.add(interrupt_id)
            if scope.path.is_in_tool:
                return reveal(scope.run, answered.answer)
            return answered.answer


class Answered(NamedTuple):
    """A question as it was shown, and its answer."""

    question: Interrupt
    answer: Any


def question_ids(run: RunHandle, key: str) -> Iterator[str]:
    """Yield the id of the question with this key, and then a new one for each time that it has to be asked again."""
    state = run.log.state
    yield state.derive("interrupt", state.step_count, key)
    for number in itertools.count(2):
        yield state.derive("interrupt", state.step_count, key, number)


def find_answer(run: RunHandle, interrupt_id: str) -> Answered | None:
    """Return the answer to a question, if it has one."""
    progress = run.log.state.progress
    if interrupt_id not in progress.answered:
        return None
    return Answered(progress.answered[interrupt_id], progress.answers[interrupt_id])


def pause_on(scope: Scope, question: Interrupt) -> Pause:
    """Return the exception that asks `question`."""
    if scope.run.is_strict:
        question.binding["strict"] = True
    return Pause(question)


def _holds_for(asked: Interrupt, now: Binding, scope: Scope) -> bool:
    """Return whether the answer to `asked` also answers the question that has its key this time."""
    # A question that an earlier release stored does not say who asked it.
    if asked.binding and asked.binding.get("asker") != now.get("asker"):
        return False
    if not scope.run.is_strict:
        return True
    return now["digest"] == (asked.binding.get("digest") or _digest(scope, asked.value))


def _digest(scope: Scope, value: Any) -> str:
    text = json.dumps(to_plain(value, for_comparison), sort_keys=True)
    return scope.run.log.state.derive("question", text)


@contextmanager
def entered(scope: Scope) -> Iterator[None]:
    """Run the code of `scope`, from its start to its end."""
    with within(scope):
        yield
        # Not set after a pause or a failure: the code will start again, and what it left running is still its own.
        scope.has_returned = True


@contextmanager
def within(scope: Scope) -> Iterator[None]:
    """Make `scope` the current one. Pauses that a task group has wrapped come out as one plain `Pause`."""
    token = current_scope.set(scope)
    wrapper_token = current_wrapper.set(None)
    try:
        yield
    except BaseExceptionGroup as group:
        _, others = group.split(Pause)
        if others is not None:
            raise
        _, asking = group.split(Stop)
        kind = Stop if asking is None else Pause
        raise kind(*_interrupts_in(group)) from None
    finally:
        current_wrapper.reset(wrapper_token)
        current_scope.reset(token)


def _interrupts_in(group: BaseExceptionGroup[Any]) -> list[Interrupt]:
    interrupts: list[Interrupt] = []
    for error in group.exceptions:
        if isinstance(error, BaseExceptionGroup):
            interrupts += _interrupts_in(error)
        else:
            interrupts += error.interrupts
    return interrupts
