"""Has the libraries take turns at each workload, so that a change in the machine's speed affects all alike."""

import json
import os
import subprocess
import sys
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

WORKER = Path(__file__).with_name("worker.py")

# A worker gets these variables and no others, so it sees no real key, proxy or tracing setting.
WORKER_VARIABLES = {
    "PATH": os.defpath,
    "DO_NOT_TRACK": "1",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_MODE": "PRODUCTION",  # In its default mode it loads a `.env` file.
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "PYDANTIC_AI_NO_BANNER": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
}


class Worker:
    """A process that runs `worker.py` for one library, and is idle between its turns."""

    def __init__(self, library, python):
        self.library = library
        self.process = subprocess.Popen(
            [python, WORKER, library.name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=WORKER_VARIABLES,
            bufsize=0,
        )

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.communicate()

    def cpu_ms(self, task, seconds, warm_up):
        order = {"task": task, "seconds": seconds, "warm_up": warm_up}
        try:
            self.process.stdin.write(json.dumps(order).encode() + b"\n")
            return float(self.process.stdout.readline())
        except (BrokenPipeError, ValueError):
            raise SystemExit(f"{self.library.name} failed at {task['workload']}. Its error is above.") from None


def run_rounds(interpreters, tasks, rounds, seconds):
    """Return the CPU milliseconds of each round, by library name and workload.

    `interpreters` maps each library to the Python that has it.
    """
    timings = defaultdict(list)
    with ExitStack() as stack:
        warm_workers = {}

        def take_turn(library, task):
            if task["workload"] == "cold":
                with Worker(library, interpreters[library]) as worker:
                    return worker.cpu_ms(task, seconds, warm_up=False)
            if library not in warm_workers:
                warm_workers[library] = stack.enter_context(Worker(library, interpreters[library]))
            is_slow = task["workload"] in library.measured_once
            return warm_workers[library].cpu_ms(task, seconds, warm_up=not is_slow)

        for number in range(rounds):
            for task in tasks:
                workload = task["workload"]
                print(f"Round {number + 1} of {rounds}: {workload}", file=sys.stderr)
                for library in turn_order(interpreters, workload, number):
                    timings[library.name, workload].append(take_turn(library, task))
    return dict(timings)


def turn_order(libraries, workload, round_number):
    """Return the libraries that do `workload` in a round. Every other round is reversed, so none is always first."""
    players = [library for library in libraries if workload in library.workloads]
    if round_number > 0:
        players = [library for library in players if workload not in library.measured_once]
    if round_number % 2:
        players.reverse()
    return players
