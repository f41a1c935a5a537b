"""1,000 async streams open at once, then 10,000 agent runs in a row while watching what the process holds. Linux."""

import asyncio
import gc
import os
import resource
import sys
import time
from pathlib import Path

import work
from agent_loop import Passing, add

from toolcall import init_chat_model
from toolcall.agent import create_agent
from toolcall.agent.middleware import before_model
from toolcall.testing import PROVIDERS

STREAMS, RUNS = 1000, 10_000


async def together(url, prefix):
    """The server finishes none of these streams until all of them are open."""
    model = init_chat_model(f"{prefix}:together-{STREAMS}", base_url=url, api_key="test", timeout=120, max_retries=0)

    async def one():
        return sum([chunk async for chunk in model.astream("Go.")]).tool_calls[0]["args"]

    start = time.perf_counter()
    answers = await asyncio.gather(*(one() for _ in range(STREAMS)))
    right = answers.count(work.reply("short", 1).tool_calls[0]["args"])
    print(f"| {prefix} | {right} of {STREAMS} | {time.perf_counter() - start:.1f} |", flush=True)


@before_model(can_jump_to=["end"])
def one_round(state, runtime):
    return {"jump_to": "end"} if len(state["messages"]) > 1 else None


def in_a_row(url):
    """Each run is one model call and two tools, through each of the four ways to run an agent in turn."""
    model = init_chat_model("openai-chat:agent", base_url=url, api_key="test")
    agent, start = create_agent(model, [add], middleware=[Passing("passing"), one_round]), {"messages": "Go."}

    async def streamed():
        return [item async for item in agent.astream(start, stream_mode="messages")]

    with asyncio.Runner() as runner:
        ways = [
            lambda: agent.invoke(start),
            lambda: list(agent.stream(start, stream_mode="messages")),
            lambda: runner.run(agent.ainvoke(start)),
            lambda: runner.run(streamed()),
        ]
        for done in range(1, RUNS + 1):
            ways[done % len(ways)]()
            if done in (RUNS // 10, RUNS // 2, RUNS):
                gc.collect()
                megabytes = int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20
                threads, files = (len(os.listdir(f"/proc/self/{kind}")) for kind in ("task", "fd"))
                print(f"| {done:,} | {megabytes:.1f} | {threads} | {files} |", flush=True)


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with work.server() as address:
        print("| Runs | Memory, MiB | Threads | Open files and sockets |\n|---|---|---|---|")
        in_a_row(address)
        print("\n| Concurrent streams | Right | Seconds |\n|---|---|---|")
        for name in sys.argv[1:] or PROVIDERS:
            asyncio.run(together(address, name))
