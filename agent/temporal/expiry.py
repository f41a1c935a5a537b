"""Which questions expire, and what an expired one is answered with."""

import logging
import time
from collections.abc import Callable, Iterable
from datetime import timedelta

from ..hooks.requests import Command
from ..threads.interrupts import Interrupt
from .jobs import Question

QuestionTimeout = timedelta | Callable[[Interrupt], timedelta | None] | None

_REASON = "Nobody answered in time."

logger = logging.getLogger("toolcall.agent.temporal")


def expiring(pending: Iterable[Interrupt], timeout: QuestionTimeout) -> list[Question]:
    """Return those of the pending questions that have a time limit."""
    questions = []
    for asked in pending:
        seconds = _seconds_to_answer(asked, timeout)
        if seconds is not None:
            questions.append(Question(asked.id, time.time() + seconds, _rejection_count(asked)))
    return questions


def rejection_of(question: Question) -> Command:
    """Return the answer to an expired question. It is the same at each attempt, as a request's input must be."""
    decisions = [{"type": "reject", "message": _REASON} for _ in range(question.rejections)]
    return Command(resume={question.id: decisions})


def _seconds_to_answer(asked: Interrupt, timeout: QuestionTimeout) -> float | None:
    try:
        limit = timeout(asked) if callable(timeout) else timeout
        return None if limit is None else limit.total_seconds()
    except Exception:
        # Without its limit, the question could be approved at any time.
        logger.exception("question_timeout must return a timedelta or None. The question expires now.")
        return 0


def _rejection_count(asked: Interrupt) -> int:
    """A plain `interrupt` gets none, since its code might take any answer for a yes."""
    may_reject_all = all("reject" in review["allowed_decisions"] for review in asked.reviews)
    return len(asked.reviews) if may_reject_all else 0
