"""Runs one library's workloads, in that library's environment: `worker.py LIBRARY`.

Each line of input is an order, in JSON. Each line of output is the CPU milliseconds of one run of the order's task.
It imports little, because what it imports counts towards every library's cold start.
"""

import importlib
import json
import sys
import time
from types import SimpleNamespace

import probes


class Job:
    """One workload, set up once. Every run's answer is checked, after the clock has stopped."""

    def __init__(self, driver, task):
        self.task = task
        self.is_warm = False
        self.shows_open_strings = getattr(driver, "SHOWS_OPEN_STRINGS", True)
        # A cold start is the first `call` of a process.
        set_up = getattr(driver, "call" if task.workload == "cold" else task.workload)
        self.run = set_up(task)

    def cpu_seconds(self):
        probes.reset()
        start = time.process_time()
        answer = self.run()
        seconds = time.process_time() - start
        if not self.is_right(answer):
            raise SystemExit(f"Wrong answer for {self.task.workload}: {answer!r:.200}")
        self.is_warm = True
        return seconds

    def is_right(self, answer):
        if self.task.workload == "agent":
            answer = {"text": answer, "additions": sorted(probes.additions)}
        if self.task.workload == "live" and not probes.saw_progress(self.shows_open_strings):
            return False
        return answer == self.task.expected

    def median_seconds(self, budget):
        """Return the median of as many runs as it takes to spend `budget` CPU seconds, and at least one."""
        import statistics

        samples = [self.cpu_seconds()]
        while sum(samples) < budget:
            samples.append(self.cpu_seconds())
        return statistics.median(samples)


def measure(job, order):
    if job.task.workload == "cold":
        job.cpu_seconds()
        return time.process_time()
    if order["warm_up"] and not job.is_warm:
        job.cpu_seconds()
    return job.median_seconds(order["seconds"])


def main():
    results = sys.stdout
    sys.stdout = sys.stderr  # What a library prints must not be taken for a result.
    driver = importlib.import_module(f"drivers.{sys.argv[1]}")

    jobs = {}
    for line in sys.stdin:
        order = json.loads(line)
        task = SimpleNamespace(**order["task"])
        if task.workload not in jobs:
            jobs[task.workload] = Job(driver, task)
        seconds = measure(jobs[task.workload], order)
        print(seconds * 1000, file=results, flush=True)


if __name__ == "__main__":
    main()
