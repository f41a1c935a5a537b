"""Turns the work in `benchmarks/work.py` into plain JSON, since a peer's environment has no toolcall."""

from benchmarks import work
from toolcall import get_adapter


def task_for(workload, url):
    """Return what a driver needs for a workload, and the answer that it must reach."""
    match workload:
        case "call" | "cold":
            model = "short-1"
            request = chat_request(work.history(1), work.TOOLS)
            expected = work.answer_in(work.reply("short", 1))
        case "stream" | "live":
            model = "file-1"
            request = chat_request("Go.", work.TOOLS)
            expected = work.answer_in(work.reply("file", 1))
        case "agent":
            model = "agent"
            request = chat_request("Go.", work.TOOLS[:1])
            expected = {"text": "done", "additions": agent_additions()}
    return {
        "workload": workload,
        "url": f"{url}/v1",
        "model": model,
        "messages": request["messages"],
        "tools": request["tools"],
        "expected": expected,
    }


def chat_request(messages, tools):
    return get_adapter("openai-chat").build_request("model", messages, tools)


def agent_additions():
    """Return the arguments of every call that the server asks an agent to run."""
    return [[step, index] for step in range(work.AGENT_STEPS) for index in range(work.CALLS_PER_STEP)]
