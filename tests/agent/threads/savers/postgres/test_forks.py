"""A saver in a process that forks."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from toolcall.agent import PostgresSaver, ThreadBusyError

ROOT = Path(__file__).parents[5]
FORKING = [sys.executable, "-m", f"{__package__}.forking"]
pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="There is no fork here.")


@pytest.mark.parametrize("program", ["beside_a_busy_saver", "inside_a_hold"])
def test_parent_and_child_leave_each_other_alone(direct_url, program):
    done = subprocess.run([*FORKING, program, direct_url], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_killed_workers_hold_ends_though_its_child_lives(url):
    command = [*FORKING, "killed_with_a_living_child", url]
    worker = subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    with worker, PostgresSaver(url) as saver:
        try:
            assert worker.stdout.readline() == b"forked\n"
            with pytest.raises(ThreadBusyError):
                saver.delete_thread("t")
        finally:
            worker.kill()
        worker.wait()
        saver.delete_thread("t")
