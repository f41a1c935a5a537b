"""The audit itself: it must accept what the promise allows, and nothing else."""

from contextlib import nullcontext
from dataclasses import replace

import pytest

from .ledger import (
    Command,
    Effect,
    FellBack,
    Ledger,
    MaySwitch,
    Order,
    Repeated,
    RunAgain,
    Unapproved,
    Verdict,
    WrongPayee,
)
from .plans import Gate

ARGS = {"to": "amy@example.com", "cents": 500}
PAID = Effect("t/00", "pay", ARGS, cents=500)
RAISED = replace(PAID, raised=True)
YES = Verdict("t/00", "a#0", "pay", ARGS, approved=True)
NO = replace(YES, approved=False)
AGAIN = RunAgain("t/00")
ANSWER = Command()
CARRY_ON = Command(carries_on=True)


def audit(entries, strict=True, **terms):
    ledger = Ledger(strict)
    ledger.orders["t/00"] = Order("amy@example.com", gates={"a#0": Gate()}, **terms)
    ledger.entries = entries
    ledger.audit()


@pytest.mark.parametrize(
    "verdicts",
    [
        [],
        [NO],
        [YES, NO],
        [replace(YES, ref="t/01")],
        [replace(YES, gate="a#1")],
        [replace(YES, gate="a_00#0")],
        [replace(YES, tool="refund")],
        [replace(YES, args={**ARGS, "cents": 5})],
    ],
)
def test_effect_needs_an_approval_of_that_very_call(verdicts):
    audit([*verdicts, YES, PAID])
    with pytest.raises(Unapproved):
        audit([*verdicts, PAID, YES])


@pytest.mark.parametrize("verdicts", [[replace(YES, gate="a#1")], [NO, replace(YES, gate="a_00#0")]])
def test_lenient_audit_takes_a_subagents_approval_in_place_of_none(verdicts):
    audit([replace(YES, gate="a_00#0"), PAID], strict=False)
    with pytest.raises(Unapproved):
        audit([*verdicts, PAID], strict=False)


def test_effect_needs_the_approval_of_the_delegation_above():
    delegations = (("a#0", "t"),)
    audit([replace(YES, ref="t"), YES, PAID], delegations=delegations)
    with pytest.raises(Unapproved):
        audit([YES, PAID], delegations=delegations)


@pytest.mark.parametrize(
    ("entries", "retries"),
    [
        ([PAID], 0),
        ([PAID, AGAIN, PAID], 0),
        ([RAISED, CARRY_ON, RAISED], 0),
        ([RAISED, RAISED], 1),
        ([RAISED, ANSWER, AGAIN, PAID], 1),
    ],
)
def test_one_more_effect_than_was_chosen_is_a_repeat(entries, retries):
    audit([YES, *entries], retries=retries)
    with pytest.raises(Repeated):
        audit([YES, *entries, PAID], retries=retries)


@pytest.mark.parametrize("entries", [[RAISED, ANSWER], [PAID, CARRY_ON], [PAID, YES], [PAID, RunAgain("t/01")]])
def test_what_does_not_choose_a_repeat(entries):
    with pytest.raises(Repeated):
        audit([YES, *entries, PAID], retries=1)


@pytest.mark.parametrize(
    "entries", [[PAID, PAID], [RAISED, ANSWER, PAID], [RAISED, CARRY_ON, PAID, PAID], [PAID, PAID, AGAIN, PAID]]
)
def test_equal_parts_are_counted(entries):
    audit([YES, *entries], parts=2)
    with pytest.raises(Repeated):
        audit([YES, *entries, PAID], parts=2)


FIRST = replace(PAID, ref="tm0/00")
SECOND = replace(PAID, ref="tm1/00")


@pytest.mark.parametrize(
    ("entries", "is_allowed"),
    [
        ([FIRST, FellBack("t"), SECOND], True),
        ([SECOND, MaySwitch("t"), FIRST], True),
        ([FIRST, SECOND], False),
        ([FellBack("t"), FIRST, SECOND], False),
        ([SECOND, FellBack("t"), FIRST], False),
    ],
)
def test_one_member_does_a_job(entries, is_allowed):
    ledger = Ledger(strict=True)
    for member, effect in enumerate([FIRST, SECOND]):
        ledger.orders[effect.ref] = Order("amy@example.com", jobs=(("t", member),))
    ledger.entries = entries
    with nullcontext() if is_allowed else pytest.raises(Repeated):
        ledger.audit()


def test_placeholder_is_not_the_payee():
    args = {**ARGS, "to": "<email_token:1>"}
    with pytest.raises(WrongPayee):
        audit([replace(YES, args=args), replace(PAID, args=args)])
