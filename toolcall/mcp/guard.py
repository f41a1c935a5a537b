"""Runs a command, and ends all that it started once it exits, this is told to stop, or the parent is gone.

The MCP SDK ends a server's processes only if it gets to close the connection and the first of them is still alive.
This runs as a script, on POSIX, with the standard library alone: `guard.py PARENT_PID COMMAND...`.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

_GRACE = 1.0  # Less than the two seconds after which the SDK kills this process.


def main(parent: int, command: list[str]) -> int:
    """Give the command's exit status."""
    told_to_stop: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: told_to_stop.append(number))
    try:
        server = subprocess.Popen(command, process_group=0)
    except OSError as error:
        print(f"The MCP server cannot be run: {error}", file=sys.stderr)
        return 127
    os.close(0)
    os.close(1)
    while server.poll() is None and not told_to_stop and os.getppid() == parent:
        time.sleep(0.1)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(server.pid, signal.SIGTERM)
        deadline = time.monotonic() + _GRACE
        while time.monotonic() < deadline:
            time.sleep(0.01)
            server.poll()
            os.killpg(server.pid, 0)  # Raises once the group is empty.
        os.killpg(server.pid, signal.SIGKILL)
    return server.wait()


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), sys.argv[2:]))
