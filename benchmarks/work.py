"""The work that every benchmark does, and how it is timed."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from toolcall import AIMessage, HumanMessage, ToolMessage

# The SDKs get a loopback URL and these, so that none looks for real credentials.
os.environ.update(AWS_ACCESS_KEY_ID="test", AWS_SECRET_ACCESS_KEY="test", AWS_EC2_METADATA_DISABLED="true")

AGENT_STEPS = 25
CALLS_PER_STEP = 2
TEXT = {"type": "string"}
INTEGER = {"type": "integer"}


def object_schema(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


def definition(name, **properties):
    return {"name": name, "description": f"Do {name}.", "input_schema": object_schema(**properties)}


ROWS = {"type": "array", "items": object_schema(sku=TEXT, count=INTEGER)}
# Replies call the first three. The others bring the set to 20 tools.
TOOLS = [
    definition("add", a=INTEGER, b=INTEGER),
    definition("save", body=TEXT),
    definition("restock", rows=ROWS),
    *(definition(f"find_{number}", words=TEXT, most=INTEGER, place=TEXT) for number in range(17)),
]


def history(scale):
    """Return 100 messages, times `scale`, and a last question."""
    background = "Here is some background. " * 6
    messages = []
    for number in range(25 * scale):
        call = {"name": "add", "args": {"a": number, "b": 2}, "id": f"c{number:08}"}
        messages += [
            HumanMessage(f"Add 2 to {number}. {background}"),
            AIMessage(tool_calls=[call]),
            ToolMessage(str(number + 2), tool_call_id=call["id"]),
            AIMessage(f"That makes {number + 2}."),
        ]
    return [*messages, HumanMessage("Next.")]


def reply(shape, scale):
    """Return a short call; or about 25 KB, times `scale`, of one string argument, of small objects, or of text.

    A `file` is one string argument of about 38 KB, times `scale`.
    """
    count = 800 * scale
    line = 'The "café" opens at nine.\n'
    prose = line * count
    match shape:
        case "short":
            return calling("add", a=3, b=12)
        case "string":
            return calling("save", body=prose)
        case "file":
            return calling("save", body=line * 1120 * scale)
        case "objects":
            rows = [{"sku": f"A-{number}", "count": number} for number in range(count)]
            return calling("restock", rows=rows)
        case "text":
            return AIMessage(prose)
    raise ValueError(f"There is no reply of the shape {shape!r}.")


def calling(name, **args):
    return AIMessage(tool_calls=[{"name": name, "args": args}])


def answer_in(message):
    """Return a reply's text, or else the arguments of its call."""
    return message.text or message.tool_calls[0]["args"]


@contextmanager
def server():
    """Yield the URL of `server.py`. It runs in another process, so that its CPU time is not counted."""
    command = [sys.executable, Path(__file__).with_name("server.py")]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            port = int(process.stdout.readline())
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


class Job(NamedTuple):
    """A function to time, and the answer that it must return."""

    run: Callable[[], object]
    expected: object


def cpu_ms(*jobs, budget=1.0, rounds=5):
    """Return each job's median CPU time, over at least `rounds` rounds and `budget` CPU seconds in all.

    The jobs take turns, so that drift affects all alike.
    """
    for job in jobs:
        if job.run() != job.expected:  # This also warms it up.
            raise SystemExit("The benchmark got a wrong answer.")

    samples_by_job = [[] for _ in jobs]
    rounds_done = 0
    seconds_spent = 0
    while rounds_done < rounds or seconds_spent < budget:
        for job, samples in zip(jobs, samples_by_job, strict=True):
            seconds = cpu_seconds(job.run)
            samples.append(seconds)
            seconds_spent += seconds
        rounds_done += 1
    return [statistics.median(samples) * 1000 for samples in samples_by_job]


def cpu_seconds(function):
    start = time.process_time()
    function()
    return time.process_time() - start


def print_header(*titles):
    """Start a Markdown table."""
    print_row(*titles)
    print("|---" * len(titles) + "|")


def print_row(*cells):
    text = " | ".join(map(str, cells))
    print(f"| {text} |", flush=True)
