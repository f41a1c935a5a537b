"""What a 1,000-step thread costs beside a 100-step one. Exits with 1 if bytes or write time grow over 12 times.

    python benchmarks/threads.py [POSTGRES_URL]

A step is a reply or a tool's result, of about 200 characters. "write" is all the time spent applying, encoding and
committing events, "run" is the whole `invoke`, and "read" is one `get_state`. Each figure is the median of 5 threads.
"""

import statistics
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack
from unittest.mock import patch

from toolcall import AIMessage, BaseChatModel, tool
from toolcall.agent import PostgresSaver, SqliteSaver, create_agent
from toolcall.agent.threads.log import ThreadLog
from toolcall.agent.threads.savers.base import read_events

LIMIT, REPEATS = 12, 5


@tool
def look_up(number: int) -> str:
    """Look a record up."""
    return f"Record {number}. " * 16


class Caller(BaseChatModel):
    def __init__(self, messages):
        self.messages = messages

    def _generate(self, messages, **options):
        count = len(messages)
        calls = [{"name": "look_up", "args": {"number": count}, "id": f"call_{count}"}] * (count < self.messages - 1)
        return AIMessage("Let me look. " * 15, tool_calls=calls)


def timed(method, spent):
    def wrapper(*args, **kwargs):
        start = time.perf_counter()
        method(*args, **kwargs)
        spent.append(time.perf_counter() - start)

    return wrapper


def measure(database, steps):
    thread_id, spent = uuid.uuid4().hex, []
    config = {"configurable": {"thread_id": thread_id}, "recursion_limit": steps}
    with (PostgresSaver if "://" in database else SqliteSaver)(database) as saver, ExitStack() as patches:
        agent = create_agent(Caller(steps), [look_up], checkpointer=saver)
        saver.list_threads()  # Connecting is not writing, and would flatter the ratio.
        for name in ("record", "write"):
            patches.enter_context(patch.object(ThreadLog, name, timed(getattr(ThreadLog, name), spent)))
        start = time.perf_counter()
        agent.invoke({"messages": "Look them all up."}, config)
        ran = time.perf_counter()
        state = agent.get_state(config)
        read = time.perf_counter()
        assert state.metadata["step"] == steps
        size = sum(map(len, read_events(saver, thread_id)))
        saver.delete_thread(thread_id)
    return {"bytes": size, "write ms": sum(spent) * 1e3, "run ms": (ran - start) * 1e3, "read ms": (read - ran) * 1e3}


def compare(name, database):
    measure(database, 10)
    runs = [[measure(database, steps) for steps in (100, 1000)] for _ in range(REPEATS)]
    ratios = {}
    for figure in runs[0][0]:
        short, long = (statistics.median(run[figure] for run in column) for column in zip(*runs, strict=True))
        ratios[figure] = long / short
        print(f"{name:11}{figure:9}{short:12,.1f}{long:14,.1f}{ratios[figure]:7.1f}")
    return max(ratios["bytes"], ratios["write ms"]) <= LIMIT


if __name__ == "__main__":
    print(f"{'100 steps':>32}{'1,000 steps':>14}{'ratio':>7}")
    with tempfile.TemporaryDirectory() as folder:
        passed = [compare("SQLite", f"{folder}/threads.db"), *(compare("PostgreSQL", url) for url in sys.argv[1:])]
    sys.exit(not all(passed))
