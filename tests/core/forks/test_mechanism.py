import asyncio
import gc
import os
import threading
import weakref

from toolcall._internal import concurrency, forks
from toolcall._internal.cached import cached_property
from toolcall._internal.forks import ForkSafeLock, ProcessLocal, delaying_forks
from toolcall._internal.thread_pool import _current_pool, reusing_threads

from .support import FORKS, another_thread_inside, in_child

pytestmark = FORKS


def holding(lock):
    def hold(stop):
        with lock:
            stop()

    return another_thread_inside(hold)


def test_a_lock_that_another_thread_holds_is_free_in_the_child():
    lock = ForkSafeLock()

    def take():
        with lock:
            return "taken"

    with holding(lock):
        assert in_child(take) == "taken"


def test_the_forking_thread_keeps_its_lock_and_can_release_it():
    lock = ForkSafeLock()
    with lock:
        assert in_child(lambda: lock.__exit__() or "released") == "released"


def test_a_child_makes_its_own_value_and_does_not_finalize_its_parents():
    class Value:
        def __init__(self):
            self.pid = os.getpid()

    local = ProcessLocal(Value)
    parents = weakref.ref(local.get())

    def look():
        gc.collect()
        return local.existing(), local.get().pid == os.getpid(), parents() is not None

    assert in_child(look) == (None, True, True)
    assert local.get() is parents()


def test_a_fork_waits_for_another_threads_delay(monkeypatch):
    inside = threading.Event()
    fork_is_waiting = threading.Event()
    finished = []
    wait = forks._delay_ended.wait
    monkeypatch.setattr(forks._delay_ended, "wait", lambda seconds: fork_is_waiting.set() or wait(seconds))

    def work():
        with delaying_forks():
            inside.set()
            fork_is_waiting.wait()
            finished.append(True)

    threading.Thread(target=work, daemon=True).start()
    inside.wait()
    assert in_child(lambda: finished) == [True]


def test_a_delay_that_never_ends_does_not_stop_the_fork(monkeypatch):
    monkeypatch.setattr(forks, "_LONGEST_DELAY_SECONDS", 0.01)
    with holding(delaying_forks()):
        assert in_child(lambda: forks._delaying_threads) == []


def test_a_property_that_another_thread_is_computing_can_be_read():
    class Slow:
        def __init__(self, compute):
            self.compute = compute

        @cached_property
        def value(self):
            return self.compute()

    quick = Slow(list)
    with another_thread_inside(lambda stop: Slow(stop).value):
        assert in_child(lambda: quick.value is quick.value)


def test_a_child_has_its_own_background_loop():
    def use_loop():
        return concurrency.start_on_loop(asyncio.sleep(0, "ran")).result()

    use_loop()
    with holding(concurrency._loops_lock):
        assert in_child(use_loop) == "ran"
    assert use_loop() == "ran"


def test_a_child_can_use_and_close_an_inherited_pool():
    with reusing_threads():
        pool = _current_pool.get()
        concurrency.start_thread(list).result()

        def use_pool():
            result = concurrency.start_thread(lambda: "ran").result()
            pool.close()
            return result

        with holding(pool._lock):
            assert in_child(use_pool) == "ran"
