"""Runs the machine with one seed, or with one after another for TOOLCALL_MACHINE_MINUTES, as `make machine` does."""

import itertools
import os
import time
from collections import Counter

import pytest
from hypothesis import Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from .machine import ApprovalMachine

SECONDS = 60 * float(os.environ.get("TOOLCALL_MACHINE_MINUTES", "0"))
FIRST_SEED = int(os.environ.get("TOOLCALL_MACHINE_SEED", "0"))
SECONDS_TO_SHRINK = 900
SETTINGS = settings(
    max_examples=200 if SECONDS else 30,  # A seed's first examples are small, so a long run takes more of each.
    stateful_step_count=15,
    phases=[Phase.generate, Phase.shrink],
)


def run_machine(number, totals):
    @seed(number)
    def machine():
        return ApprovalMachine(totals)

    run_state_machine_as_test(machine, settings=SETTINGS)


@pytest.mark.timeout(SECONDS + SECONDS_TO_SHRINK)
def test_what_was_approved_runs_once():
    deadline = time.monotonic() + SECONDS
    totals = Counter()
    for number in itertools.count(FIRST_SEED):
        print(f"Seed {number}", flush=True)
        run_machine(number, totals)
        if time.monotonic() >= deadline:
            break
    print(dict(totals))

    # An agent that ran nothing would pass every audit.
    assert totals["gated effects"] > 0
    assert totals["effects of sub-agents"] > 0
    assert totals["repeated effects"] > 0
