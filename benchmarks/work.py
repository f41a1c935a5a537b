"""The work that every benchmark does, and how it is timed."""

import os
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from toolcall import AIMessage, HumanMessage, ToolMessage

# The SDKs get a loopback URL and these, so that none looks for real credentials.
os.environ.update(AWS_ACCESS_KEY_ID="test", AWS_SECRET_ACCESS_KEY="test", AWS_EC2_METADATA_DISABLED="true")

AGENT_STEPS = 25
TEXT, INTEGER = {"type": "string"}, {"type": "integer"}


def definition(name, **properties):
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return {"name": name, "description": f"Do {name}.", "input_schema": schema}


ROWS = {"type": "array", "items": definition("row", sku=TEXT, count=INTEGER)["input_schema"]}
TOOLS = [definition("add", a=INTEGER, b=INTEGER), definition("save", body=TEXT), definition("restock", rows=ROWS)]
TOOLS += [definition(f"find_{n}", words=TEXT, most=INTEGER, place=TEXT) for n in range(17)]


def history(scale):
    messages = []
    for n in range(25 * scale):
        call = {"name": "add", "args": {"a": n, "b": 2}, "id": f"c{n:08}"}
        messages += [HumanMessage(f"Add 2 to {n}. " + "Here is some background. " * 6), AIMessage(tool_calls=[call])]
        messages += [ToolMessage(str(n + 2), tool_call_id=call["id"]), AIMessage(f"That makes {n + 2}.")]
    return [*messages, HumanMessage("Next.")]


def reply(shape, scale):
    """A short call; or about 25 KB, times `scale`, of one string argument, of small objects, or of text."""
    prose = 'The "café" opens at nine.\n' * 800 * scale
    name, args = {
        "short": ("add", {"a": 3, "b": 12}),
        "string": ("save", {"body": prose}),
        "objects": ("restock", {"rows": [{"sku": f"A-{n}", "count": n} for n in range(800 * scale)]}),
        "text": (None, None),
    }[shape]
    return AIMessage(tool_calls=[{"name": name, "args": args}]) if name else AIMessage(prose)


@contextmanager
def server():
    """The URL of `server.py`, in another process so that its CPU time is not counted."""
    with subprocess.Popen([sys.executable, Path(__file__).with_name("server.py")], stdout=subprocess.PIPE) as process:
        try:
            yield f"http://127.0.0.1:{int(process.stdout.readline())}"
        finally:
            process.terminate()


def cpu_ms(*jobs, budget=1.0, rounds=5):
    """The median CPU time of each `(work, expected answer)`. They take turns, so that drift falls on all alike."""
    if any(work() != expected for work, expected in jobs):  # This also warms them up.
        raise SystemExit("The benchmark got a wrong answer.")
    samples = [[] for _ in jobs]
    while len(samples[0]) < rounds or sum(map(sum, samples)) < budget:
        for (work, _), taken in zip(jobs, samples, strict=True):
            start = time.process_time()
            work()
            taken.append(time.process_time() - start)
    return [statistics.median(taken) * 1000 for taken in samples]
