"""Child processes that end with their `with` block, Temporal's development server among them."""

import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

SECONDS_TO_START = 90
SECONDS_TO_STOP = 15
HOW_TO_INSTALL = """\
This needs Temporal's command line, `temporal`, on the PATH. Install it with one of:
    brew install temporal
    conda install -c conda-forge temporalio-cli
or see https://docs.temporal.io/cli"""


def treat_signals_as_ctrl_c():
    """Raise `KeyboardInterrupt` for each, since to end at once would leave the children running."""
    for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(signal_number, signal.default_int_handler)


@contextmanager
def running(command, **options):
    # In its own session a child does not get the terminal's Ctrl-C, so workers can be stopped before their server.
    process = subprocess.Popen(command, start_new_session=True, **options)
    try:
        yield process
    finally:
        try:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(SECONDS_TO_STOP)
        finally:
            process.kill()
            process.wait()


@contextmanager
def temporal_server():
    """Yield the address and the process of a server on a free port, which keeps its data in memory."""
    if not shutil.which("temporal"):
        sys.exit(HOW_TO_INSTALL)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = f"127.0.0.1:{port}"

    start = ["temporal", "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", str(port)]
    check = ["temporal", "operator", "namespace", "describe", "-n", "default", "--address", address]
    with running([*start, "--log-level", "never"], stdout=subprocess.DEVNULL) as server:
        deadline = time.monotonic() + SECONDS_TO_START
        while subprocess.run(check, capture_output=True, timeout=SECONDS_TO_START).returncode:
            if server.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"Temporal did not start. To see why, run: {' '.join(start)}")
            time.sleep(0.1)
        yield address, server
