"""How the cost of a thread grows. Exits with 1 if either of two limits is passed.

    python benchmarks/threads.py [POSTGRES_URL]

First, a 1,000-step run beside a 100-step one. Bytes and write time may grow 12 times.
A step is a reply or a tool's result, of about 200 characters. "write" is all the time spent applying, encoding and
committing events, "run" is the whole `invoke`, and "read" is one `get_state`. Each figure is the median of 5 threads.

Then a summarized thread of 5,000 turns beside one of 100, with a tool call in each turn. A turn and `get_state` may
take twice as long. Each figure is the median of 5 rounds, taken in turns, with their range. A round is the mean of 30
turns, so it includes the taking of snapshots. "first read" is `get_state` by a new agent, which has nothing in memory.
"""

import statistics
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack
from unittest.mock import patch

from toolcall import AIMessage, BaseChatModel, HumanMessage, tool
from toolcall.agent import InMemorySaver, PostgresSaver, SqliteSaver, create_agent
from toolcall.agent.middleware import SummarizationMiddleware
from toolcall.agent.threads.log import ThreadLog
from toolcall.agent.threads.savers.base import hold_thread, read_events

LIMIT = 12
REPEATS = 5
TURN_LIMIT = 2
TURNS_IN_A_ROUND = 30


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


class Talker(BaseChatModel):
    def _generate(self, messages, **options):
        return AIMessage("All is well. " * 15)


class Clerk(Talker):
    def _generate(self, messages, **options):
        if isinstance(messages[-1], HumanMessage):
            return AIMessage(tool_calls=[{"name": "look_up", "args": {"number": 1}, "id": uuid.uuid4().hex[:24]}])
        return super()._generate(messages)


def summarizing_agent(saver):
    summarize = SummarizationMiddleware(Talker(), trigger=("messages", 40))
    return create_agent(Clerk(), [look_up], checkpointer=saver, middleware=[summarize])


def take_turn(agent, thread_id):
    agent.invoke({"messages": "Look it up. " * 16}, {"configurable": {"thread_id": thread_id}})


def events_after(turns):
    saver = InMemorySaver()
    agent = summarizing_agent(saver)
    for _ in range(turns):
        take_turn(agent, "t")
    return read_events(saver, "t")


def milliseconds(work, *args):
    start = time.perf_counter()
    work(*args)
    return (time.perf_counter() - start) * 1e3


def measure_round(agent, thread_id):
    config = {"configurable": {"thread_id": thread_id}}
    times = {"turn": [], "get_state": [], "first read": []}
    for _ in range(TURNS_IN_A_ROUND):
        times["turn"].append(milliseconds(take_turn, agent, thread_id))
        times["get_state"].append(milliseconds(agent.get_state, config))
        times["first read"].append(milliseconds(summarizing_agent(agent.checkpointer).get_state, config))
    return {figure: statistics.mean(each) for figure, each in times.items()}


def compare_turns(name, saver, logs):
    agent = summarizing_agent(saver)
    rounds = [[] for _ in logs]
    for _ in range(REPEATS):
        for events, results in zip(logs, rounds, strict=True):
            thread_id = uuid.uuid4().hex
            with hold_thread(saver, thread_id) as append:
                append(0, events)
            take_turn(agent, thread_id)  # This one takes the first snapshot.
            results.append(measure_round(agent, thread_id))
            saver.delete_thread(thread_id)
    saver.close()

    ratios = {}
    for figure in rounds[0][0]:
        short, long = ([result[figure] for result in results] for results in rounds)
        ratios[figure] = statistics.median(long) / statistics.median(short)
        print(f"{name:11}{figure:11}{with_range(short):>22}{with_range(long):>22}{ratios[figure]:7.1f}")
    return max(ratios["turn"], ratios["get_state"]) <= TURN_LIMIT


def with_range(times):
    return f"{statistics.median(times):.1f} ({min(times):.1f}-{max(times):.1f})"


if __name__ == "__main__":
    print(f"{'100 steps':>32}{'1,000 steps':>14}{'ratio':>7}")
    with tempfile.TemporaryDirectory() as folder:
        passed = [compare("SQLite", f"{folder}/threads.db"), *(compare("PostgreSQL", url) for url in sys.argv[1:])]
        print(f"\n{'100 turns, ms':>44}{'5,000 turns, ms':>22}{'ratio':>7}")
        logs = [events_after(100), events_after(5000)]
        passed.append(compare_turns("Memory", InMemorySaver(), logs))
        passed.append(compare_turns("SQLite", SqliteSaver(f"{folder}/threads.db"), logs))
        passed += [compare_turns("PostgreSQL", PostgresSaver(url), logs) for url in sys.argv[1:]]
    sys.exit(not all(passed))
