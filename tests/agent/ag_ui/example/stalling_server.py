"""The example's command, which stops for good at one point so that a test can kill it there.

The first argument is "reply" (in the middle of its text) or "payment" (once the money has gone). It prints "Stalled".
"""

import asyncio
import sys
import threading
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[4] / "examples/web"))

import server


def stall_in_a_reply(app):
    async def stalling_app(scope, receive, send):
        async def send_and_stall(message):
            await send(message)
            if b"TEXT_MESSAGE_CONTENT" in message.get("body", b""):
                print("Stalled", flush=True)
                await asyncio.Event().wait()

        await app(scope, receive, send_and_stall)

    return stalling_app


class StallingLedger(server.Ledger):
    def pay(self, *payment):
        super().pay(*payment)
        print("Stalled", flush=True)
        threading.Event().wait()


if __name__ == "__main__":
    if sys.argv.pop(1) == "reply":
        server.paced = stall_in_a_reply
    else:
        server.Ledger = StallingLedger
    server.main()
