"""Answers at once on every wire, from replies that are rendered once. Prints its port.

The model's name picks the reply: SHAPE-SCALE as in `work.reply`, `agent` for a tool loop, or `together-N` for a
stream that goes on only when N of them are open.
"""

import asyncio
import json
from collections import defaultdict
from contextlib import suppress
from functools import cache

import work

from toolcall import AIMessage
from toolcall.adapters import fakes

barriers = defaultdict(asyncio.Event)
arrivals = defaultdict(int)


@cache
def rendered(wire, stream, shape, number):
    if shape == "agent":
        calls = [{"name": "add", "args": {"a": number, "b": n}, "id": f"c{number:07}{n}"} for n in range(2)]
        message = AIMessage(tool_calls=calls) if number < work.AGENT_STEPS else AIMessage("done")
    else:
        message = work.reply("short", 1) if shape == "together" else work.reply(shape, number)
    native = fakes.render(wire, message, stream=stream)
    return fakes.frames(wire, native) if stream else [json.dumps(native).encode()]


async def answer(reader, writer):
    start, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
    headers = {name.lower(): value for name, value in (line.split(": ", 1) for line in lines)}
    body = json.loads(await reader.readexactly(int(headers["content-length"])))
    route = fakes.route(start.split()[1], headers, body)
    shape, _, number = route.model.partition("-")
    number = sum(m["role"] == "tool" for m in body["messages"]) // 2 if shape == "agent" else int(number)
    first, *rest = pieces = rendered(route.wire, route.stream, shape, number)
    kind = fakes.content_type(route.wire) if route.stream else "application/json"
    head = f"HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\nContent-Length: {sum(map(len, pieces))}\r\n\r\n"
    writer.write(head.encode() + first)
    if shape == "together":
        arrivals[route.wire] += 1
        if arrivals[route.wire] == number:
            barriers[route.wire].set()
        await barriers[route.wire].wait()
    writer.write(b"".join(rest))
    await writer.drain()


async def connection(reader, writer):
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        while True:
            await answer(reader, writer)
    writer.close()


async def main():
    listener = await asyncio.start_server(connection, "127.0.0.1", 0, backlog=2048)
    print(listener.sockets[0].getsockname()[1], flush=True)
    await listener.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
