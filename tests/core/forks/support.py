"""Forks the test's own process, and brings back what the child found."""

import multiprocessing
import os
import threading
import traceback
from contextlib import contextmanager

import pytest

FORKS = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="This system cannot fork."),
    pytest.mark.filterwarnings("ignore:.*use of fork.*:DeprecationWarning"),
]
HANG_SECONDS = 60


def in_child(work):
    """Return what `work()` returns in a forked child."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def main():
        try:
            sender.send((work(), None))
        except BaseException:
            sender.send((None, traceback.format_exc()))

    child = context.Process(target=main)
    child.start()
    with receiver, sender:
        try:
            assert receiver.poll(HANG_SECONDS), "The child hangs."
            result, failure = receiver.recv()
        finally:
            child.kill()
            child.join()
    assert failure is None, failure
    return result


@contextmanager
def another_thread_inside(work):
    """Run `work(stop)` on a thread, which stays where it calls `stop()` until the block ends."""
    arrived = threading.Event()
    released = threading.Event()

    def stop(*_):
        if threading.current_thread() is thread:
            arrived.set()
            released.wait()

    thread = threading.Thread(target=work, args=(stop,), daemon=True)
    thread.start()
    try:
        assert arrived.wait(HANG_SECONDS)
        yield
    finally:
        released.set()
        thread.join()
