"""What can happen to a thread, in any order, and what must hold whatever does.

The calls of a reply run on threads, so two runs of one example may differ. Hypothesis needs the same draws to be
possible in both. So no rule has a precondition, and a question is picked by a number that wraps around.
"""

import copy
import sys

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from toolcall import AIMessage, ProviderError, ToolMessage
from toolcall.agent import Command

from .application import Application, Delivery
from .bank import BankError
from .plans import CHANGES, PAYMENT_TOOLS, trees, tuples
from .reviewer import CHOICES
from .versions import HAS_STRICT_APPROVAL

APPROVE = ("approve",)
REJECT = ("reject",)
# How a thread is finished off. A tool that always raises is asked about for as long as the answer is to run it again.
LAST_ROUNDS = [APPROVE] * 40 + [REJECT] * 400

deliveries = st.builds(
    Delivery,
    way=st.sampled_from(["invoke", "ainvoke", "stream"]),
    killed_after=st.sampled_from([None] * 40 + list(range(16))),
)
picks = st.integers(0, 5)
decisions = tuples(st.sampled_from(CHOICES), 1, 3)


class Stuck(AssertionError):
    pass


class ApprovalMachine(RuleBasedStateMachine):
    """Adds what it has done to the counter `totals`."""

    def __init__(self, totals):
        super().__init__()
        self.totals = totals
        self.app = None

    @initialize(plan=trees, strict=st.sampled_from([False, HAS_STRICT_APPROVAL]), delivery=deliveries)
    def start(self, plan, strict, delivery):
        self.app = Application(plan, strict)
        self.app.ask(delivery)

    @rule(delivery=deliveries)
    def ask(self, delivery):
        self.app.ask(delivery)

    @rule(delivery=deliveries)
    def carry_on(self, delivery):
        if self.app.snapshot.next:
            self.app.send(None, delivery)

    @rule(pick=picks, delivery=deliveries)
    def approve(self, pick, delivery):
        self._answer(_one(self.app.pending, pick), APPROVE, delivery)

    @rule(pick=picks, choices=decisions, delivery=deliveries)
    def decide(self, pick, choices, delivery):
        self._answer(_one(self.app.pending, pick), choices, delivery)

    @rule(choices=decisions, delivery=deliveries)
    def decide_all(self, choices, delivery):
        self._answer(self.app.pending, choices, delivery)

    def _answer(self, questions, choices, delivery):
        """With nothing to answer, move the thread on, so that the step is not wasted."""
        if questions:
            self.app.answer(questions, choices, delivery)
        elif self.app.snapshot.next:
            self.app.send(None, delivery)
        else:
            self.app.ask(delivery)

    @rule(choices=decisions)
    def answer_without_an_id(self, choices):
        if len(self.app.pending) != 1:
            return
        self.app.answer(self.app.pending, choices, Delivery(), by_id=False)
        if self.app.strict:
            assert self.app.was_refused

    @rule(pick=picks)
    def answer_again(self, pick):
        """A double click, or a queue that delivers twice. The ledger gets no second decision."""
        for question_id in _one(list(reversed(self.app.used)), pick):
            self.app.send(Command(resume={question_id: self.app.used[question_id]}), Delivery())
            assert self.app.was_refused

    @rule(pick=picks)
    def approve_a_lapsed_question(self, pick):
        unanswered = [question for question in self.app.questions if question.id not in self.app.used]
        lapsed = [question for question in unanswered if question not in self.app.pending]
        if lapsed:
            self.app.answer(_one(lapsed, pick), APPROVE, Delivery())

    @rule()
    def add_a_remark(self):
        self.app.update_state({"remark": "Seen."})

    @rule(change=st.sampled_from(["amount", "result", "reply"]), pick=picks)
    def change_an_open_call(self, change, pick):
        messages = self.app.snapshot.values.get("messages", [])
        replies = [message for message in messages if isinstance(message, AIMessage)]
        if not self.app.snapshot.next or not replies:
            return
        reply = copy.deepcopy(replies[-1])
        answered = {message.tool_call_id for message in messages if isinstance(message, ToolMessage)}
        open_calls = [call for call in reply.tool_calls if call["id"] not in answered]
        for call in _one(open_calls, pick):
            if change == "result":
                self.app.update_state({"messages": [ToolMessage("Done by hand.", tool_call_id=call["id"])]})
            elif change == "reply":
                self.app.update_state({"messages": [AIMessage("Never mind.", id=reply.id)]})
            elif call["name"] in PAYMENT_TOOLS:
                call["args"][self.app.release.amount_name] = 8000
                self.app.update_state({"messages": [reply]})

    @rule(setting=st.sampled_from(list(CHANGES)))
    def deploy(self, setting):
        (other,) = set(CHANGES[setting]) - {getattr(self.app.release, setting)}
        self.app.deploy(**{setting: other})

    @invariant()
    def effects_are_approved_and_not_repeated(self):
        self.app.ledger.audit()

    @invariant()
    def errors_have_a_cause(self):
        error = self.app.error
        if error is None or self.app.was_killed or self.app.was_refused:
            return
        if not isinstance(error, BankError | ProviderError):
            raise error

    def teardown(self):
        if self.app is None:
            return
        try:
            if sys.exception() is None:  # A later failure would hide the one that is being raised.
                self._finish_the_thread()
        finally:
            if failure := sys.exception():
                # On the exception itself, since Hypothesis prints nothing of a race that it cannot replay.
                failure.add_note(self.app.describe())
            self.totals.update(self.app.ledger.totals())
            self.app.close()

    def _finish_the_thread(self):
        for choices in LAST_ROUNDS:
            if not self.app.snapshot.next:
                return
            self._answer(self.app.pending, choices, Delivery())
            self.effects_are_approved_and_not_repeated()
            self.errors_have_a_cause()
            if self.app.met_a_mismatch:
                return  # Only a change to the code can help.
        raise Stuck(f"The thread does not finish. It waits on {self.app.pending}, after {self.app.error!r}.")


def _one(items, pick):
    """A list of one of `items`, or of none if there are none."""
    if not items:
        return []
    return [items[pick % len(items)]]
