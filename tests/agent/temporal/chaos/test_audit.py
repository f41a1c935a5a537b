"""The audit must be able to fail: each test spoils one part of a sound run's evidence."""

from dataclasses import replace

import pytest

from .audit import Evidence, find_faults, find_missing_chaos
from .ledger import Attempt, Entry
from .plans import Decision, Ending, Payment, Plan, Step, Turn, draw_plans
from .records import Answer, Damage, Doubt, ThreadRecord

KILLED = 1
STOPPED = 2
SERVING = 3


def turn(name, ending, *references):
    return Turn(name, [Step([Payment(reference, 100) for reference in references])], ending)


@pytest.fixture
def evidence():
    turns = [
        turn("first", Ending.ANSWERED, "approved", "edited", "rejected", "expired", "found", "retried", "given-up"),
        turn("second", Ending.OVERTAKEN, "dropped"),
        turn("third", Ending.CANCELLED_IN_RUN, "cancelled"),
    ]
    cut_short = Attempt("found", KILLED, "running")
    record = ThreadRecord(
        approved={"approved": 100, "edited": 50, "found": 100, "retried": 100, "given-up": 100, "cancelled": 100},
        rejected={"rejected"},
        expired={"expired"},
        doubts=[
            Doubt("found", cut_short, Answer.FOUND_PAID),
            Doubt("retried", Attempt("retried", SERVING, "raised"), Answer.RETRIED),
            Doubt("retried", Attempt("retried", KILLED, "hanging"), Answer.RETRIED),
            Doubt("given-up", None, Answer.GIVEN_UP),
        ],
        messages=[each.message for each in turns],
        has_ended=True,
    )
    entries = [Entry("approved", 100), Entry("edited", 50), Entry("found", 100), Entry("retried", 100)]
    damage = Damage({KILLED}, {STOPPED}, {KILLED: -9, STOPPED: 0, SERVING: None}, in_flight_at_restarts=[1])
    return Evidence([Plan("ada", "batched", turns)], {"ada": record}, entries, [cut_short], damage)


def test_a_sound_run_passes(evidence):
    assert find_faults(evidence) == []
    assert find_missing_chaos(evidence) == []


def test_an_approved_payment_of_a_cancelled_turn_may_have_been_made(evidence):
    evidence.entries.append(Entry("cancelled", 100))
    assert find_faults(evidence) == []


@pytest.mark.parametrize(
    ("reference", "amounts", "fault"),
    [
        ("approved", [100, 100], "was paid 2 times"),
        ("found", [100, 100], "was paid 2 times"),
        ("cancelled", [100, 100], "was paid 2 times"),
        ("approved", [], "was approved, but not paid"),
        ("retried", [], "was approved, but not paid"),
        ("edited", [100], "was paid as 100, but approved as 50"),
        ("cancelled", [1], "was paid as 1, but approved as 100"),
        ("rejected", [100], "was paid, though it was rejected or had expired"),
        ("expired", [100], "was paid, though it was rejected or had expired"),
        ("given-up", [100], "was paid, though it was rejected or had expired"),
        ("dropped", [100], "was paid without approval"),
        ("stray", [100], "was paid, but is in no plan"),
    ],
)
def test_a_bad_ledger_is_a_fault(evidence, reference, amounts, fault):
    others = [entry for entry in evidence.entries if entry.reference != reference]
    evidence.entries = others + [Entry(reference, cents) for cents in amounts]
    assert find_faults(evidence) == [f"{reference} {fault}."]


@pytest.mark.parametrize("order", [[0, 1], [0, 1, 1, 2], [1, 0, 2]])
def test_a_message_that_is_lost_repeated_or_moved_is_a_fault(evidence, order):
    record = evidence.records["ada"]
    record.messages = [record.messages[position] for position in order]
    assert find_faults(evidence) == ["ada does not have each message once and in order."]


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"has_ended": False}, "ada has not ended."),
        ({"error": "TimeoutError"}, "ada failed: TimeoutError"),
        ({"rejected": set()}, "rejected was never asked about."),
    ],
)
def test_a_thread_that_falls_short_of_its_plan_is_a_fault(evidence, change, fault):
    evidence.records["ada"] = replace(evidence.records["ada"], **change)
    assert find_faults(evidence) == [fault]


@pytest.mark.parametrize(("mode", "faults"), [("batched", []), ("per_call", ["beside was never asked about."])])
def test_a_question_may_expire_before_its_reviewer_sees_it(evidence, mode, faults):
    turns = evidence.plans[0].turns
    turns[0].steps.append(Step([Payment("unseen", 100, decision=Decision.LET_EXPIRE), Payment("beside", 100)]))
    evidence.plans = [Plan("ada", mode, turns)]
    evidence.records["ada"].messages = [each.message for each in turns]
    assert find_faults(evidence) == faults


def test_a_doubt_from_a_worker_that_was_only_told_to_stop_is_a_fault(evidence):
    evidence.records["ada"].doubts.append(Doubt("approved", Attempt("approved", STOPPED, "running"), Answer.RETRIED))
    assert find_faults(evidence) == ["approved was in doubt, though it did not raise and its worker was not killed."]


@pytest.mark.parametrize(("pid", "code"), [(STOPPED, None), (STOPPED, 1), (SERVING, 0), (SERVING, 1)])
def test_a_worker_that_crashes_or_will_not_stop_is_a_fault(evidence, pid, code):
    evidence.damage.exit_codes[pid] = code
    (fault,) = find_faults(evidence)
    assert fault.startswith(f"Worker {pid} has the exit code {code},")


def test_a_run_with_no_chaos_is_refused(evidence):
    calm = replace(evidence, entries=[], damage=Damage(in_flight_at_restarts=[0]))
    assert find_missing_chaos(calm) == [
        "Nothing was paid.",
        "No worker was killed during a payment.",
        "No kill left a payment in doubt that had been made.",
        "No kill left a payment in doubt that had not been made.",
        "No worker was told to stop.",
        "The server was not restarted with threads in flight.",
    ]


def test_a_seed_fixes_the_plans():
    assert draw_plans(20, seed=1) == draw_plans(20, seed=1) != draw_plans(20, seed=2)
