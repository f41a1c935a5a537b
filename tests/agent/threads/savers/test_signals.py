"""What can be asked of a thread without holding it: whether a run has it, and that the run stop."""

import threading
from concurrent.futures import ThreadPoolExecutor

from toolcall.agent.threads.savers.base import hold_thread, is_cancel_requested, is_held, request_cancel

from ...kit import opened


def test_each_request_to_cancel_is_kept_until_its_thread_is_deleted(saver):
    request_cancel(saver, "t", "too early")
    with hold_thread(saver, "t") as append:
        append(0, ["{}"])
        for turn in ("later", "slow", "slow"):
            request_cancel(saver, "t", turn)
    assert is_cancel_requested(saver, "t", "later")
    assert is_cancel_requested(saver, "t", "slow")
    assert not is_cancel_requested(saver, "t", "too early")
    assert not is_cancel_requested(saver, "other", "later")
    saver.delete_thread("t")
    assert not is_cancel_requested(saver, "t", "later")


def test_a_thread_is_held_only_during_its_hold(saver):
    for thread_id in "abcdefgh":  # In PostgreSQL, some of their locks are negative numbers.
        assert not is_held(saver, thread_id)
        with hold_thread(saver, thread_id):
            assert is_held(saver, thread_id)
            assert not is_held(saver, "other")
        assert not is_held(saver, thread_id)


def test_another_saver_sees_a_hold(database):
    with opened(database) as saver, hold_thread(saver, "t"), opened(database, read_only=True) as other:
        assert is_held(other, "t")


def test_askers_see_neither_each_other_nor_keep_a_run_out(saver):
    done = threading.Event()

    def keep_asking():
        while not done.is_set():
            is_held(saver, "t")

    with ThreadPoolExecutor() as pool:
        askers = [pool.submit(keep_asking) for _ in range(2)]
        try:
            for _ in range(50):
                with hold_thread(saver, "t"):
                    pass
                assert not is_held(saver, "t")
        finally:
            done.set()
    for asker in askers:
        asker.result()
