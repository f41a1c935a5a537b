import threading

from toolcall._internal.concurrency import start_thread
from toolcall._internal.thread_pool import reusing_threads


def test_a_thread_is_reused_within_a_block_and_ends_with_it():
    with reusing_threads():
        threads = {start_thread(threading.current_thread).result() for _ in range(20)}
    (only,) = threads
    only.join(10)
    assert not only.is_alive()


def test_no_job_waits_for_a_free_thread():
    together = threading.Barrier(50, timeout=10)
    with reusing_threads():
        for _ in range(2):
            futures = [start_thread(together.wait) for _ in range(50)]
            assert sorted(future.result() for future in futures) == list(range(50))
