"""Following real workers, through a saver that is read-only."""

import subprocess
import sys
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import pytest

from ..driving import PATIENCE
from ..kit import opened
from .support import MODES, followed, names, request
from .worker import payer

ROOT = Path(__file__).parents[3]


@contextmanager
def worker(database, policy):
    command = [sys.executable, "-m", "tests.agent.following.worker", database, policy]
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def agent(database):
    with opened(database) as saver:
        saver.list_threads()  # This makes the tables.
    with opened(database, read_only=True) as saver:
        yield payer(saver, is_idempotent=False)


def test_steps_arrive_while_the_worker_is_in_its_tool(agent, database):
    values = agent.follow(request("r"), stream_mode=MODES, timeout=PATIENCE)
    with worker(database, "plain") as process:
        assert names(islice(values, 2)) == ["model", "tool-started"]
        process.communicate("paid\n", PATIENCE)
        rest = list(values)
    assert names(rest) == ["tool-finished", "tools", "model"]
    assert rest[0][2]["output"].text == "paid"


@pytest.mark.parametrize(
    ("policy", "expected"),
    [("idempotent", ["tool-started", "tool-finished", "tools", "model"]), ("plain", ["__interrupt__"])],
)
def test_a_worker_is_killed_and_replaced(agent, database, policy, expected):
    values = agent.follow(request("r"), stream_mode=MODES, timeout=PATIENCE)
    with worker(database, policy):
        before = list(islice(values, 2))
    cursor = before[-1][0]
    with pytest.raises(TimeoutError):
        next(agent.follow(request("r"), after=cursor, timeout=0.2))

    with worker(database, policy) as replacement:
        replacement.stdin.write("paid\n")
        replacement.stdin.flush()
        rest = list(values)
    assert names(rest) == expected
    assert followed(agent, request("r"), cursor) == rest
    assert followed(agent) == before + rest
