"""A PostgreSQL, a PgBouncer and a proxy that belong to the tests, so that they can be stopped and stalled."""

import os
import secrets
import select
import shutil
import socket
import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

# Neither server runs as root.
OWNER = "postgres" if hasattr(os, "getuid") and os.getuid() == 0 else None


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def private_folder():
    with tempfile.TemporaryDirectory(prefix="toolcall-postgres.") as folder:
        if OWNER:
            shutil.chown(folder, OWNER)
        yield Path(folder)


class Cluster:
    def __init__(self, folder):
        found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        if not found:
            pytest.skip("No PostgreSQL server to stop and start: `. .ci/postgres` installs Debian's.")
        self.programs = found[-1].parent
        self.folder = folder
        self.port = free_port()
        self.password = secrets.token_hex()
        (folder / "password").write_text(self.password)
        self.run("initdb", "-U", "toolcall", "-A", "scram-sha-256", "--pwfile", "password", "-E", "UTF8", "--no-sync")

    def run(self, program, *arguments):
        command = [self.programs / program, "-D", "data", *arguments]
        subprocess.run(command, cwd=self.folder, user=OWNER, check=True, capture_output=True)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -c unix_socket_directories='' -c fsync=off"
        self.run("pg_ctl", "-w", "-l", "log", "-o", options, "start")

    def stop(self):
        self.run("pg_ctl", "-w", "-m", "fast", "stop")

    def url(self, port=None):
        return f"postgresql://toolcall:{self.password}@127.0.0.1:{port or self.port}/postgres"


@contextmanager
def pgbouncer(cluster, mode):
    """Run PgBouncer in front of `cluster`, and provide its port."""
    program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
    if program is None:
        pytest.skip("No PgBouncer: `. .ci/pgbouncer` installs Debian's.")
    port = free_port()
    settings = [
        "[databases]",
        f"* = host=127.0.0.1 port={cluster.port}",
        "[pgbouncer]",
        "listen_addr = 127.0.0.1",
        f"listen_port = {port}",
        "unix_socket_dir =",
        "auth_type = scram-sha-256",
        "auth_file = users",
        f"pool_mode = {mode}",
        f"default_pool_size = {4 if mode == 'transaction' else 30}",
        "server_round_robin = 1",
        "log_connections = 0",
        "log_disconnections = 0",
    ]
    with private_folder() as folder:
        (folder / "users").write_text(f'"toolcall" "{cluster.password}"\n')
        (folder / "pgbouncer.ini").write_text("\n".join(settings))
        command = [program, "pgbouncer.ini"]
        with subprocess.Popen(command, cwd=folder, user=OWNER, stderr=subprocess.PIPE, text=True) as process:
            try:
                assert any("process up" in line for line in process.stderr)
                yield port
            finally:
                process.kill()


class Proxy:
    """Passes bytes to a loopback port while `flowing` is set. Otherwise it keeps its sockets open, and says nothing."""

    def __init__(self, target):
        self.flowing = threading.Event()
        self.flowing.set()
        self.has_held_back = threading.Event()
        self.accepted = 0
        self._target = target
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self.flowing.set()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                self.accepted += 1
                threading.Thread(target=self._relay, args=(client,), daemon=True).start()

    def _relay(self, client):
        with client, suppress(OSError), socket.create_connection(("127.0.0.1", self._target)) as server:
            other_end = {client: server, server: client}
            while True:
                source = select.select(other_end, [], [])[0][0]
                data = source.recv(65536)
                if not self.flowing.is_set():
                    self.has_held_back.set()
                self.flowing.wait()
                if not data:
                    return
                other_end[source].sendall(data)
