"""What each thread is asked to pay, and what its reviewer will do about it."""

import json
import random
from dataclasses import dataclass
from enum import StrEnum, auto


class Decision(StrEnum):
    APPROVE = auto()
    EDIT = auto()
    REJECT = auto()
    LET_EXPIRE = auto()


class Mishap(StrEnum):
    """What goes wrong once in a payment. One that hangs is killed, so even a short run has real doubts."""

    NONE = auto()
    RAISES_BEFORE = auto()
    RAISES_AFTER = auto()
    HANGS_BEFORE = auto()
    HANGS_AFTER = auto()


class Ending(StrEnum):
    ANSWERED = auto()
    CANCELLED_AT_QUESTION = auto()
    CANCELLED_IN_RUN = auto()
    OVERTAKEN = auto()  # The next message is queued at once, and drops any question.


_DECISIONS = {Decision.APPROVE: 6, Decision.EDIT: 2, Decision.REJECT: 1, Decision.LET_EXPIRE: 1}
_MISHAPS = {Mishap.NONE: 17, Mishap.RAISES_BEFORE: 1, Mishap.RAISES_AFTER: 2}
_ENDINGS = {Ending.ANSWERED: 6, Ending.CANCELLED_AT_QUESTION: 1, Ending.CANCELLED_IN_RUN: 1, Ending.OVERTAKEN: 3}


@dataclass(frozen=True)
class Payment:
    reference: str
    cents: int
    tool: str = "pay"
    decision: Decision = Decision.APPROVE
    mishap: Mishap = Mishap.NONE
    retry_if_unpaid: bool = True

    def call(self):
        expires = self.decision is Decision.LET_EXPIRE
        args = {"reference": self.reference, "cents": self.cents, "mishap": self.mishap, "expires": expires}
        return {"name": self.tool, "args": args}


@dataclass(frozen=True)
class Step:
    """The parallel payments of one reply, which may be left to a sub-agent."""

    payments: list[Payment]
    is_delegated: bool = False

    def calls(self):
        calls = [payment.call() for payment in self.payments]
        if self.is_delegated:
            return [{"name": "clerk", "args": {"task": json.dumps({"replies": [calls]})}}]
        return calls


@dataclass(frozen=True)
class Turn:
    name: str
    steps: list[Step]
    ending: Ending = Ending.ANSWERED

    @property
    def payments(self):
        return [payment for step in self.steps for payment in step.payments]

    @property
    def message(self):
        """The message is the model's script, so any worker gives the same replies."""
        return json.dumps({"turn": self.name, "replies": [step.calls() for step in self.steps]})


@dataclass(frozen=True)
class Plan:
    thread_id: str
    interrupt_mode: str
    turns: list[Turn]

    @property
    def payments(self):
        return [payment for turn in self.turns for payment in turn.payments]

    @property
    def expiring(self):
        """The references of the payments whose question expires. A batch expires as a whole."""
        batches = [step.payments for turn in self.turns for step in turn.steps]
        if self.interrupt_mode == "per_call":
            batches = [[payment] for payment in self.payments]
        references = set()
        for batch in batches:
            if any(payment.decision is Decision.LET_EXPIRE for payment in batch):
                references.update(payment.reference for payment in batch)
        return references


def draw_plans(thread_count, seed):
    chance = random.Random(seed)
    plans = [_plan_that_hangs(Mishap.HANGS_BEFORE), _plan_that_hangs(Mishap.HANGS_AFTER)]
    return plans + [_draw_plan(f"thread-{number}", chance) for number in range(len(plans), thread_count)]


def _plan_that_hangs(mishap):
    payment = Payment(f"{mishap}/0/0/0", 500, mishap=mishap)
    return Plan(str(mishap), "per_call", [Turn(f"{mishap}/0", [Step([payment])])])


def _draw_plan(thread_id, chance):
    endings = [_draw(_ENDINGS, chance) for _ in range(chance.randint(1, 3))]
    if endings[-1] is Ending.OVERTAKEN:
        endings.append(Ending.ANSWERED)
    turns = [_draw_turn(f"{thread_id}/{number}", ending, chance) for number, ending in enumerate(endings)]
    return Plan(thread_id, chance.choice(["batched", "per_call"]), turns)


def _draw_turn(name, ending, chance):
    fewest_steps = 0 if ending is Ending.OVERTAKEN else 1
    steps = [_draw_step(f"{name}/{number}", chance) for number in range(chance.randint(fewest_steps, 2))]
    return Turn(name, steps, ending)


def _draw_step(name, chance):
    payments = [_draw_payment(f"{name}/{number}", chance) for number in range(chance.choice([1, 1, 2, 3]))]
    return Step(payments, is_delegated=chance.random() < 0.2)


def _draw_payment(reference, chance):
    return Payment(
        reference,
        cents=chance.randint(100, 99_999),
        tool=_draw({"pay": 4, "transfer": 1}, chance),
        decision=_draw(_DECISIONS, chance),
        mishap=_draw(_MISHAPS, chance),
        retry_if_unpaid=chance.random() < 0.8,
    )


def _draw(weights, chance):
    return chance.choices(list(weights), list(weights.values()))[0]
