"""A worker for test_processes.py. Its tool waits for a line on standard input."""

import sys

from toolcall import tool

from ..kit import GO, build, call, opened
from .support import request


def payer(saver, is_idempotent):
    @tool(idempotent=is_idempotent)
    def pay(amount: int) -> str:
        """Pay."""
        return sys.stdin.readline().strip()

    return build([pay], [call("a")], saver=saver)


if __name__ == "__main__":
    database, policy = sys.argv[1:]
    payer(opened(database), policy == "idempotent").invoke(GO, request("r"))
