"""Client CPU milliseconds on every wire, sync and async, beside that vendor's SDK; then how they grow with size.

call    one request with 20 tools and 101 messages
stream  one streamed call with 25 KB of arguments, added up
live    the same, reading the partial arguments after every event (for an SDK: jiter on the text so far)
"""

import asyncio
import inspect
import json
import sys
from functools import partial
from typing import NamedTuple

import jiter
import work
from sdks import SDKS

from toolcall import get_adapter, init_chat_model

RUNNER = asyncio.Runner()


class Case(NamedTuple):
    workload: str  # "call", "stream" or "live", as above.
    shape: str  # As in `work.reply`.


COMPARED_CASES = [Case("call", "short"), Case("stream", "string"), Case("live", "string")]
GROWTH_CASES = [
    Case("call", "short"),
    Case("stream", "string"),
    Case("stream", "objects"),
    Case("stream", "text"),
    Case("live", "string"),
    Case("live", "objects"),
    Case("live", "text"),
]


async def start_async(send):
    """Return the result of `send()`. Some async clients return a stream at once, and others an awaitable of one."""
    result = send()
    if inspect.isawaitable(result):
        return await result
    return result


def get_reply(send, sync):
    """Return the whole reply to `send()`."""
    if sync:
        return send()
    return RUNNER.run(start_async(send))


def read_stream(send, on_item, sync):
    """Pass each item of the stream that `send()` opens to `on_item`."""

    async def read_async():
        async for item in await start_async(send):
            on_item(item)

    if sync:
        for item in send():
            on_item(item)
    else:
        RUNNER.run(read_async())


def toolcall_job(prefix, url, sync, case, scale=1):
    """Return the job that does `case` with toolcall."""
    model = init_chat_model(f"{prefix}:{case.shape}-{scale}", base_url=url, api_key="test").bind_tools(work.TOOLS)
    invoke = model.invoke if sync else model.ainvoke
    stream = model.stream if sync else model.astream
    history = work.history(scale)
    is_live = case.workload == "live"

    def run_call():
        reply = get_reply(partial(invoke, history), sync)
        return work.answer_in(reply)

    def run_stream():
        total = None

        def add(chunk):
            nonlocal total
            total = chunk if total is None else total + chunk
            if is_live:
                _ = total.text if case.shape == "text" else total.tool_calls

        read_stream(partial(stream, "Go."), add, sync)
        return work.answer_in(total)

    run = run_call if case.workload == "call" else run_stream
    return work.Job(run, expected=work.answer_in(work.reply(case.shape, scale)))


def sdk_job(prefix, url, sync, case):
    """Return the job that does `case` with the vendor's SDK, or `None` if that has no such client."""
    sdk = SDKS[prefix](url, sync)
    if sdk is None:
        return None
    model_name = f"{case.shape}-1"
    messages = work.history(1) if case.workload == "call" else "Go."
    request = get_adapter(prefix).build_request(model_name, messages, work.TOOLS)
    body = {"model": model_name, **request}
    is_live = case.workload == "live"

    def run_call():
        reply = get_reply(partial(sdk.call, **body), sync)
        return json.loads(sdk.arguments(reply))

    def run_stream():
        text = bytearray()

        def add(event):
            text.extend(sdk.fragment(event).encode())
            if is_live and text:
                jiter.from_json(bytes(text), partial_mode="trailing-strings")

        read_stream(partial(sdk.stream, **body), add, sync)
        return json.loads(text)

    run = run_call if case.workload == "call" else run_stream
    return work.Job(run, expected=work.answer_in(work.reply(case.shape, 1)))


def comparison_cell(prefix, url, sync, case):
    ours = toolcall_job(prefix, url, sync, case)
    theirs = sdk_job(prefix, url, sync, case)
    if theirs is None:
        (our_ms,) = work.cpu_ms(ours)
        return f"{our_ms:.1f} / none"
    our_ms, their_ms = work.cpu_ms(ours, theirs)
    return f"{our_ms:.1f} / {their_ms:.1f}"


def print_comparison(url, prefixes):
    work.print_header("toolcall / SDK, CPU ms", "call", "stream", "live")
    for prefix in prefixes:
        for label, sync in (("sync", True), ("async", False)):
            cells = [comparison_cell(prefix, url, sync, case) for case in COMPARED_CASES]
            work.print_row(f"{prefix}, {label}", *cells)


def print_growth(url):
    work.print_header("openai-chat, CPU ms", "size 1", "size 10", "ratio")
    for case in GROWTH_CASES:
        small_job = toolcall_job("openai-chat", url, sync=True, case=case, scale=1)
        large_job = toolcall_job("openai-chat", url, sync=True, case=case, scale=10)
        small, large = work.cpu_ms(small_job, large_job, rounds=9)
        work.print_row(f"{case.workload}, {case.shape}", f"{small:.1f}", f"{large:.1f}", f"{large / small:.1f}")


def main():
    prefixes = sys.argv[1:] or SDKS
    with work.server() as url, RUNNER:
        print_comparison(url, prefixes)
        print()
        print_growth(url)


if __name__ == "__main__":
    main()
