"""Keeps three workers going, kills and stops them at random, and restarts the server once."""

import asyncio
import random
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from .plans import Decision, Ending
from .records import Damage

_WORKER_COUNT = 3
_SECONDS_TO_STOP = 60
_ROOT = Path(__file__).parents[4]


class Workers:
    """The workers' processes. None outlives the `with` block."""

    def __init__(self, address, url, log):
        self.damage = Damage()
        self._command = [sys.executable, "-m", f"{__package__}.worker", address, url]
        self._log = log
        self._processes = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._processes.values():
            process.kill()
            process.wait()

    @property
    def serving(self):
        return self._processes.keys() - self.damage.killed - self.damage.stopped

    def fill_up(self):
        while len(self.serving) < _WORKER_COUNT:
            with self._log.open("a") as log:
                process = subprocess.Popen(self._command, cwd=_ROOT, stdout=log, stderr=log)
            self._processes[process.pid] = process

    def kill(self, pid):
        self._processes[pid].kill()
        self.damage.killed.add(pid)
        self.fill_up()

    def stop(self, pid):
        self._processes[pid].terminate()
        self.damage.stopped.add(pid)
        self.fill_up()

    def note_exit_codes(self):
        """Wait for the workers that were told to stop. The code of one that still runs is `None`."""
        deadline = time.monotonic() + _SECONDS_TO_STOP
        for pid in self.damage.stopped:
            with suppress(subprocess.TimeoutExpired):
                self._processes[pid].wait(max(deadline - time.monotonic(), 0))
        self.damage.exit_codes = {pid: process.poll() for pid, process in self._processes.items()}


class Monkey:
    """It is paced by the payments that have started, so a slow machine gets as much damage as a fast one."""

    def __init__(self, server, workers, ledger, reviewers, seed):
        self._server = server
        self._workers = workers
        self._ledger = ledger
        self._reviewers = reviewers
        self._chance = random.Random(seed)

    async def work(self, plans):
        """Do the damage, and then watch for payments that hang until this is cancelled."""
        payment_count = _count_planned_payments(plans)
        for share, act in self._draw_schedule(len(plans)):
            while await self._watch() < share * payment_count:
                pass
            await act()
        while True:
            await self._watch()

    def _draw_schedule(self, thread_count):
        """Return each act with the share of the payments that comes before it."""
        uniform = self._chance.uniform
        schedule = [(uniform(0.3, 0.4), self._restart_server), (uniform(0, 0.3), self._stop_worker)]
        schedule += [(uniform(0, 0.9), self._kill_worker) for _ in range(max(thread_count // 8, 1))]
        schedule += [(uniform(0, 0.9), self._stop_worker) for _ in range(thread_count // 40)]
        return sorted(schedule, key=lambda entry: entry[0])

    async def _watch(self):
        """Wait a moment, kill any worker whose payment hangs, and return how many payments have started."""
        await asyncio.sleep(0.1)
        attempts = await self._ledger.attempts()
        hanging = {attempt.pid for attempt in attempts if attempt.status == "hanging"}
        for pid in hanging - self._workers.damage.killed:
            self._workers.kill(pid)
        return len({attempt.reference for attempt in attempts})

    async def _kill_worker(self):
        self._workers.kill(await self._pick_worker())

    async def _stop_worker(self):
        self._workers.stop(await self._pick_worker())

    async def _pick_worker(self):
        while not (ready := self._workers.serving & await self._ledger.ready_pids()):
            await self._watch()
        return self._chance.choice(sorted(ready))

    async def _restart_server(self):
        while not self._count_in_flight():
            await self._watch()
        self._workers.damage.in_flight_at_restarts.append(self._count_in_flight())
        self._server.kill()
        await asyncio.to_thread(self._server.start)

    def _count_in_flight(self):
        return sum(reviewer.is_awaiting_run for reviewer in self._reviewers)


def _count_planned_payments(plans):
    turns = [turn for plan in plans for turn in plan.turns if turn.ending is Ending.ANSWERED]
    decisions = [payment.decision for turn in turns for payment in turn.payments]
    return decisions.count(Decision.APPROVE) + decisions.count(Decision.EDIT)
