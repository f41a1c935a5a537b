"""Client CPU milliseconds on every wire, sync and async, beside that vendor's SDK; then how they grow with size.

call    one request with 20 tools and 101 messages
stream  one streamed call with 25 KB of arguments, added up
live    the same, reading the partial arguments after every event (for an SDK: jiter on the text so far)
"""

import asyncio
import inspect
import json
import sys

import jiter
import work
from sdks import SDKS

from toolcall import get_adapter, init_chat_model

RUNNER = asyncio.Runner()


async def awaited(value):
    return await value if inspect.isawaitable(value) else value


def perform(sync, start, each=None):
    """The result of `start()`; or, with `each`, call that for every item of the stream that `start()` gives."""

    async def in_loop():
        result = await awaited(start())
        if each is None:
            return result
        async for item in result:
            each(item)
        return None

    if not sync:
        return RUNNER.run(in_loop())
    if each is None:
        return start()
    for item in start():
        each(item)
    return None


def ours(prefix, url, sync, workload, shape, scale=1):
    model = init_chat_model(f"{prefix}:{shape}-{scale}", base_url=url, api_key="test").bind_tools(work.TOOLS)
    history = work.history(scale)

    def run():
        total = None

        def add(chunk):
            nonlocal total
            total = chunk if total is None else total + chunk
            if workload == "live":
                _ = total.text if shape == "text" else total.tool_calls

        if workload == "call":
            total = perform(sync, lambda: (model.invoke if sync else model.ainvoke)(history))
        else:
            perform(sync, lambda: (model.stream if sync else model.astream)("Go."), add)
        return total.text or total.tool_calls[0]["args"]

    expected = work.reply(shape, scale)
    return run, expected.text or expected.tool_calls[0]["args"]


def theirs(prefix, url, sync, workload, shape):
    if (sdk := SDKS[prefix](url, sync)) is None:
        return None
    messages = work.history(1) if workload == "call" else "Go."
    body = {"model": f"{shape}-1", **get_adapter(prefix).build_request(f"{shape}-1", messages, work.TOOLS)}

    def run():
        if workload == "call":
            return json.loads(sdk.arguments(perform(sync, lambda: sdk.call(**body))))
        text = bytearray()

        def add(event):
            text.extend(sdk.fragment(event).encode())
            if workload == "live" and text:
                jiter.from_json(bytes(text), partial_mode="trailing-strings")

        perform(sync, lambda: sdk.stream(**body), add)
        return json.loads(text)

    return run, work.reply(shape, 1).tool_calls[0]["args"]


def compare(url, prefixes):
    print("| toolcall / SDK, CPU ms | call | stream | live |\n|---|---|---|---|")
    for prefix in prefixes:
        for sync in (True, False):
            cells = []
            for case in (("call", "short"), ("stream", "string"), ("live", "string")):
                jobs = filter(None, [side(prefix, url, sync, *case) for side in (ours, theirs)])
                cells.append(" / ".join([*(f"{ms:.1f}" for ms in work.cpu_ms(*jobs)), "none"][:2]))
            print(f"| {prefix}, {'sync' if sync else 'async'} | {' | '.join(cells)} |", flush=True)


def growth(url):
    print("\n| openai-chat, CPU ms | size 1 | size 10 | ratio |\n|---|---|---|---|")
    for case in [("call", "short"), *((w, s) for w in ("stream", "live") for s in ("string", "objects", "text"))]:
        small, large = work.cpu_ms(*(ours("openai-chat", url, True, *case, scale) for scale in (1, 10)), rounds=9)
        print(f"| {', '.join(case)} | {small:.1f} | {large:.1f} | {large / small:.1f} |", flush=True)


if __name__ == "__main__":
    with work.server() as address, RUNNER:
        compare(address, sys.argv[1:] or SDKS)
        growth(address)
