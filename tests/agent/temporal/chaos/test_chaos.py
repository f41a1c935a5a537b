"""A small run, or one of TOOLCALL_CHAOS_THREADS threads, as `make chaos` asks for."""

import os

import pytest

from ..server import require_temporal
from .audit import find_faults, find_missing_chaos, summarize
from .run import run_chaos

THREADS = int(os.environ.get("TOOLCALL_CHAOS_THREADS", "12"))
SEED = int(os.environ.get("TOOLCALL_CHAOS_SEED", "0"))
SECONDS_FOR_THREADS = 180 + 2 * THREADS
SECONDS_TO_START_AND_STOP = 240


@pytest.mark.timeout(SECONDS_FOR_THREADS + SECONDS_TO_START_AND_STOP)
def test_what_was_approved_is_paid_once_while_workers_and_the_server_die(tmp_path, postgres_url):
    require_temporal()
    evidence = run_chaos(tmp_path, postgres_url, THREADS, SEED, SECONDS_FOR_THREADS)
    faults = find_faults(evidence) + find_missing_chaos(evidence)
    print(f"\nSeed {SEED}\n{summarize(evidence)}\nFaults: {len(faults)}")

    assert not faults, "\n".join([*faults, f"The logs are in {tmp_path}."])
