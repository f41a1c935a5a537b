"""A real Temporal server on loopback, which can be killed and started again with what it has stored."""

import os
import shutil
import socket
import subprocess
import time

import pytest
from temporalio.client import Client

_SECONDS_TO_START = 90


def require_temporal():
    if shutil.which("temporal"):
        return
    message = "Temporal's command line is missing. Install it with: . .ci/temporal"
    if os.environ.get("TOOLCALL_REQUIRE_TEMPORAL"):
        pytest.fail(message)
    pytest.skip(message)


class TemporalServer:
    """`temporal server start-dev`. With `durable`, it keeps its data in `folder`, and otherwise in memory."""

    def __init__(self, folder, durable=False):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"
        self._log = folder / "temporal.log"
        self._storage = ["--db-filename", str(folder / "temporal.db")] if durable else []
        self._process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        # With no web page, the server does not look for a newer version of itself.
        command = ["temporal", "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", str(self.port)]
        with self._log.open("a") as log:
            self._process = subprocess.Popen([*command, *self._storage], stdout=log, stderr=log)
        try:
            self._wait_until_ready()
        except BaseException:
            self.kill()
            raise

    def kill(self):
        self._process.kill()
        self._process.wait()

    async def connect(self):
        return await Client.connect(self.address)

    def _wait_until_ready(self):
        check = ["temporal", "operator", "namespace", "describe", "-n", "default", "--address", self.address]
        deadline = time.monotonic() + _SECONDS_TO_START
        while subprocess.run(check, capture_output=True, timeout=_SECONDS_TO_START).returncode:
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"Temporal did not start:\n{self._log.read_text()}")
            time.sleep(0.1)
