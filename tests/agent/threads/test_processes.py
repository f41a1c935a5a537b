"""Real processes that are killed, or that race each other."""

import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
CORE_PACKAGES = {
    "toolcall.agent.hooks",
    "toolcall.agent.loop",
    "toolcall.agent.loop.approval",
    "toolcall.agent.threads",
    "toolcall.agent.threads.savers",
}
pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="The workers are forked.")


def python(*arguments):
    done = subprocess.run([sys.executable, *map(str, arguments)], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def workers(*arguments):
    return json.loads(python("-m", "tests.agent.threads.workers", *arguments))


def of_kind(kind, ledger):
    return [line[1] for line in ledger if line[0] == kind]


def test_a_killed_worker_repeats_nothing_silently_and_loses_nothing(database, tmp_path):
    count = 20 if database.startswith("postgres") else 100
    report = workers("kills", database, tmp_path, count)
    assert len({tuple(kill["point"]) for kill in report}) == count
    killed_in = {kill["package"] for kill in report}
    assert killed_in >= CORE_PACKAGES

    doubts = Counter()
    for kill in report:
        ledger = kill["ledger"]
        before = ledger[: ledger.index(["killed"])]
        paid = Counter(of_kind("paid", ledger))
        doubted = of_kind("doubt", ledger)
        for amount in range(1, 7):
            asked_to_repeat = not kill["honest"] and amount in doubted and amount in of_kind("paid", before)
            assert paid[amount] == 1 + asked_to_repeat, kill
            if amount in doubted:
                assert f"paid {amount}" not in of_kind("result", before), kill
        idempotency_keys = {line[2] for line in ledger if line[0] == "paid"}
        assert len(idempotency_keys) == 6, kill
        assert of_kind("final", ledger) == [["paid 1", "paid 2", "paid 3", "paid 4", "Done"]], kill
        if kill["point"][0].startswith("pay "):
            assert doubted, kill
            doubts.update(amount in of_kind("paid", before) for amount in doubted)
    assert doubts[True], "Some kill must land in the tool after its effect."
    assert doubts[False], "Some kill must land in the tool before its effect."


def test_eight_processes_send_one_approval(database, tmp_path):
    direct, nested = workers("approvals", database, tmp_path, 8)
    assert of_kind("paid", direct) == [4, 5]
    assert of_kind("paid", nested) == [6]
    for ledger in (direct, nested):
        assert ledger.count(["accepted"]) == 1
        assert ledger.count(["refused"]) == 7


def test_a_forked_child_does_not_keep_a_dead_workers_hold(database, tmp_path):
    assert workers("orphan", database, tmp_path, 1) == "tool_in_doubt"


def test_the_refund_example():
    assert "Refunded" in python("examples/refund_approval.py")
