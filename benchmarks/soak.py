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

STREAMS = 1000
RUNS = 10_000


async def open_streams_together(url, prefix):
    """Print how many concurrent streams came out right. The server finishes none until all of them are open."""
    model = init_chat_model(f"{prefix}:together-{STREAMS}", base_url=url, api_key="test", timeout=120, max_retries=0)

    async def read_stream():
        chunks = [chunk async for chunk in model.astream("Go.")]
        return sum(chunks).tool_calls[0]["args"]

    start = time.perf_counter()
    answers = await asyncio.gather(*(read_stream() for _ in range(STREAMS)))
    seconds = time.perf_counter() - start

    expected = work.answer_in(work.reply("short", 1))
    work.print_row(prefix, f"{answers.count(expected)} of {STREAMS}", f"{seconds:.1f}")


@before_model(can_jump_to=["end"])
def stop_after_one_round(state, runtime):
    if len(state["messages"]) > 1:
        return {"jump_to": "end"}
    return None


def run_agents_in_a_row(url):
    """Each run is one model call and two tools, through each of the four ways to run an agent in turn."""
    model = init_chat_model("openai-chat:agent", base_url=url, api_key="test")
    agent = create_agent(model, [add], middleware=[Passing("passing"), stop_after_one_round])
    question = {"messages": "Go."}

    async def read_astream():
        return [item async for item in agent.astream(question, stream_mode="messages")]

    with asyncio.Runner() as runner:
        ways = [
            lambda: agent.invoke(question),
            lambda: list(agent.stream(question, stream_mode="messages")),
            lambda: runner.run(agent.ainvoke(question)),
            lambda: runner.run(read_astream()),
        ]
        for number in range(1, RUNS + 1):
            run = ways[number % len(ways)]
            run()
            if number in (RUNS // 10, RUNS // 2, RUNS):
                print_resources(number)


def print_resources(runs_done):
    gc.collect()
    resident_pages = int(Path("/proc/self/statm").read_text().split()[1])
    mebibytes = resident_pages * resource.getpagesize() / 2**20
    threads = len(os.listdir("/proc/self/task"))
    open_files = len(os.listdir("/proc/self/fd"))
    work.print_row(f"{runs_done:,}", f"{mebibytes:.1f}", threads, open_files)


def raise_open_file_limit():
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))


def main():
    raise_open_file_limit()
    with work.server() as url:
        work.print_header("Runs", "Memory, MiB", "Threads", "Open files and sockets")
        run_agents_in_a_row(url)

        print()
        work.print_header("Concurrent streams", "Right", "Seconds")
        for prefix in sys.argv[1:] or PROVIDERS:
            asyncio.run(open_streams_together(url, prefix))


if __name__ == "__main__":
    main()
