import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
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
    doubts = Counter()
    for kill in report:
        ledger = kill["ledger"]
        before = ledger[: ledger.index(["killed"])]
        paid, doubted = Counter(of_kind("paid", ledger)), of_kind("doubt", ledger)
        for amount in range(1, 7):
            asked_to_repeat = not kill["honest"] and amount in doubted and amount in of_kind("paid", before)
            assert paid[amount] == 1 + asked_to_repeat, kill
            assert amount not in doubted or f"paid {amount}" not in of_kind("result", before), kill
        assert len({line[2] for line in ledger if line[0] == "paid"}) == 6, kill
        assert of_kind("final", ledger) == [["paid 1", "paid 2", "paid 3", "paid 4", "Done"]], kill
        if kill["point"][0].startswith("pay "):
            assert doubted, kill
            doubts.update(amount in of_kind("paid", before) for amount in doubted)
    assert doubts[True] and doubts[False], "Kills must land in the tool both before and after its effect."


def test_eight_processes_send_one_approval(database, tmp_path):
    direct, nested = workers("approvals", database, tmp_path, 8)
    assert (of_kind("paid", direct), of_kind("paid", nested)) == ([4, 5], [6])
    for ledger in (direct, nested):
        assert (ledger.count(["accepted"]), ledger.count(["refused"])) == (1, 7)


def test_a_forked_child_does_not_keep_a_dead_workers_hold(database, tmp_path):
    assert workers("orphan", database, tmp_path, 1) == "tool_in_doubt"


def test_the_refund_example():
    assert "Refunded" in python("examples/refund_approval.py")
