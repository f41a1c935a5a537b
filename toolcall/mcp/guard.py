"""Runs an MCP server's command, and makes sure that no process of it is left behind.

The MCP SDK ends a server's processes only if it gets to close the connection and the first of them is still alive.
This guard ends them all when the command exits, when the guard gets SIGTERM, or when its parent is gone.

It runs as a script, on POSIX, with the standard library alone: `guard.py PARENT_PID COMMAND...`.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

_GRACE_SECONDS = 1.0  # Less than the two seconds after which the SDK kills this process.
_COMMAND_NOT_FOUND = 127  # As a shell reports it.
_STDIN = 0
_STDOUT = 1


def main(parent_pid: int, command: list[str]) -> int:
    """Run the command, and return its exit status."""
    told_to_stop = False

    def on_sigterm(*_: object) -> None:
        nonlocal told_to_stop
        told_to_stop = True

    signal.signal(signal.SIGTERM, on_sigterm)
    try:
        server = subprocess.Popen(command, process_group=0)
    except OSError as error:
        print(f"The MCP server cannot be run: {error}", file=sys.stderr)
        return _COMMAND_NOT_FOUND

    # Only the server holds the pipes from here on, so that the client sees them close when it exits.
    os.close(_STDIN)
    os.close(_STDOUT)

    while server.poll() is None and not told_to_stop and os.getppid() == parent_pid:
        time.sleep(0.1)
    _end_process_group(server)
    return server.wait()


def _end_process_group(server: subprocess.Popen[bytes]) -> None:
    """Ask the server's processes to stop, and kill those that outlast the grace period."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(server.pid, signal.SIGTERM)
        deadline = time.monotonic() + _GRACE_SECONDS
        while time.monotonic() < deadline:
            time.sleep(0.01)
            server.poll()  # Reaps the server, which would otherwise stay in the group.
            os.killpg(server.pid, 0)  # Raises once the group is empty.
        os.killpg(server.pid, signal.SIGKILL)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), sys.argv[2:]))
