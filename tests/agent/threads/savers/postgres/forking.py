"""Programs that fork. Each runs in an interpreter of its own, and exits with 0 if all went well."""

import asyncio
import os
import signal
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest

from toolcall.agent import PostgresSaver, ThreadBusyError
from toolcall.agent.threads.savers.base import hold_thread, read_events

from ....kit import GO, results
from .support import paying, thread


def in_child(work):
    pid = os.fork()
    if pid == 0:
        signal.alarm(60)
        try:
            work()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    assert os.waitpid(pid, 0)[1] == 0


def beside_a_busy_saver(saver):
    agent = paying(saver)
    done = threading.Event()

    def run_both_ways(name):
        assert results(agent.invoke(GO, thread(name))) == ["paid"]
        saver.delete_thread(name)
        assert results(asyncio.run(agent.ainvoke(GO, thread(name)))) == ["paid"]
        saver.delete_thread(name)

    def keep_busy(name):
        while not done.is_set():
            run_both_ways(name)

    def child():
        run_both_ways("child")
        saver.close()

    run_both_ways("first")
    with ThreadPoolExecutor() as pool:
        parents = [pool.submit(keep_busy, name) for name in "abcd"]
        try:
            for _ in range(8):
                in_child(child)
        finally:
            done.set()
    for parent in parents:
        parent.result()


def inside_a_hold(saver):
    hold = hold_thread(saver, "t")
    append = hold.__enter__()

    def child():
        with pytest.raises(ThreadBusyError, match="lost its hold"):
            append(0, ["child"])
        hold.__exit__(None, None, None)
        with pytest.raises(ThreadBusyError, match="Another run"):
            saver.delete_thread("t")

    in_child(child)
    append(0, ["parent"])
    assert read_events(saver, "t") == ["parent"]
    hold.__exit__(None, None, None)


def killed_with_a_living_child(saver):
    with hold_thread(saver, "t"):
        if os.fork() == 0:
            print("forked", flush=True)
            sys.stdin.read()
            os._exit(0)
        signal.pause()


if __name__ == "__main__":
    program, url = sys.argv[1:]
    with PostgresSaver(url) as saver:
        globals()[program](saver)
