"""A child that is forked beside a saver in use."""

import multiprocessing
import os
import threading

import pytest

from toolcall.agent import InMemorySaver, SqliteSaver, ThreadBusyError
from toolcall.agent.threads.savers.base import hold_thread, read_events

from ..databases import sql

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork"),
    pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"),
]
PATIENCE = 30


def forked(work, *args):
    child = multiprocessing.get_context("fork").Process(target=work, args=args, daemon=True)
    child.start()
    return child


def exit_code(child):
    child.join(PATIENCE)
    child.kill()
    return child.exitcode


def write(saver, thread_id, count=5):
    with hold_thread(saver, thread_id) as append:
        start = len(read_events(saver, thread_id))
        for position in range(start, start + count):
            append(position, [str(position)])


def test_children_forked_beside_a_busy_database_all_write(tmp_path):
    saver = SqliteSaver(tmp_path / "threads.db", timeout=PATIENCE)
    stop = threading.Event()
    rounds = []

    def keep_busy():
        while not stop.is_set():
            write(saver, "parent")
            rounds.append(None)

    write(saver, "parent")
    worker = threading.Thread(target=keep_busy)
    worker.start()
    try:
        children = [forked(write, saver, f"child {number}") for number in range(8)]
    finally:
        stop.set()
        worker.join()
    saver.close()

    assert [exit_code(child) for child in children] == [0] * 8
    assert sql(str(saver.path), "PRAGMA integrity_check") == [("ok",)]
    assert sql(str(saver.path), "SELECT count(*) FROM toolcall_events") == [(5 * (1 + len(rounds) + 8),)]


def test_a_childs_writes_outlive_its_parents_connection(tmp_path):
    saver = SqliteSaver(tmp_path / "threads.db")
    barrier = multiprocessing.get_context("fork").Barrier(2, timeout=PATIENCE)

    def write_before_and_after():
        write(saver, "t")
        barrier.wait()
        barrier.wait()
        write(saver, "t")

    write(saver, "t")
    child = forked(write_before_and_after)
    barrier.wait()
    saver.close()  # This removes the write-ahead log, unless the child has locks of its own.
    barrier.wait()
    assert exit_code(child) == 0
    with saver:
        assert len(read_events(saver, "t")) == 15


def test_a_child_neither_keeps_nor_frees_nor_uses_its_parents_hold(tmp_path):
    context = multiprocessing.get_context("fork")
    barrier = context.Barrier(2, timeout=PATIENCE)

    def hold_fork_and_die():
        hold = hold_thread(saver, "t")
        append = hold.__enter__()
        if os.fork() == 0:
            with pytest.raises(ThreadBusyError, match="lost its hold"):
                append(0, ["0"])
            barrier.wait()
            barrier.wait()
            hold.__exit__(None, None, None)
        os._exit(0)

    with SqliteSaver(tmp_path / "threads.db") as saver:
        parent = forked(hold_fork_and_die)
        barrier.wait()
        os.waitid(os.P_PID, parent.pid, os.WEXITED | os.WNOWAIT)
        write(saver, "t")
        barrier.wait()
        assert exit_code(parent) == 0

        hold = hold_thread(saver, "t")
        with hold:
            assert exit_code(forked(hold.__exit__, None, None, None)) == 0
            with pytest.raises(ThreadBusyError):
                write(saver, "t")


def test_a_childs_copy_of_a_thread_in_memory_is_free():
    saver = InMemorySaver()
    with hold_thread(saver, "t"):
        assert exit_code(forked(write, saver, "t")) == 0
