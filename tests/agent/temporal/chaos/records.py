"""What the reviewers and the monkey write down for the audit."""

from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import NamedTuple

from .ledger import Attempt


class Answer(StrEnum):
    """What a reviewer said about a call in doubt, after a look in the ledger."""

    FOUND_PAID = auto()
    RETRIED = auto()
    GIVEN_UP = auto()


class Doubt(NamedTuple):
    """`attempt` is the latest when the question came. There is none if a worker died before the tool's first write."""

    reference: str
    attempt: Attempt | None
    answer: Answer


@dataclass
class ThreadRecord:
    """One reviewer's notes. `approved` has cents by reference, and `messages` is what the thread holds at the end."""

    approved: dict[str, int] = field(default_factory=dict)
    rejected: set[str] = field(default_factory=set)
    expired: set[str] = field(default_factory=set)
    doubts: list[Doubt] = field(default_factory=list)
    sent_twice: int = 0
    messages: list[str] = field(default_factory=list)
    has_ended: bool = False
    error: str | None = None


@dataclass
class Damage:
    """The workers by process id, and how many inputs were awaited at each restart of the server."""

    killed: set[int] = field(default_factory=set)
    stopped: set[int] = field(default_factory=set)
    exit_codes: dict[int, int | None] = field(default_factory=dict)
    in_flight_at_restarts: list[int] = field(default_factory=list)
