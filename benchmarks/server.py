"""Answers at once on every wire, from replies that are rendered once. Prints its port.

The model's name picks the reply: SHAPE-SCALE as in `work.reply`, `agent` for a tool loop, or `together-N` for a
stream that goes on only when N of them are open. A `file` is streamed on Chat Completions only.
"""

import asyncio
import copy
import json
from collections import defaultdict
from contextlib import suppress
from functools import cache

import work

from toolcall import AIMessage
from toolcall.adapters import fakes

FILE_DELTA_LENGTH = 12

# For each wire, how many `together` streams have opened, and whether that is all of them.
opened_streams = defaultdict(int)
all_opened = defaultdict(asyncio.Event)


def agent_reply(step):
    if step >= work.AGENT_STEPS:
        return AIMessage("done")
    calls = []
    for index in range(work.CALLS_PER_STEP):
        calls.append({"name": "add", "args": {"a": step, "b": index}, "id": f"c{step:07}{index}"})
    return AIMessage(tool_calls=calls)


def with_file_deltas(events, arguments):
    """Return a Chat Completions stream of one call, with its arguments cut into deltas of `FILE_DELTA_LENGTH`."""
    role, call_start, first_delta, *_, finish, usage = events
    text = json.dumps(arguments)
    deltas = []
    for start in range(0, len(text), FILE_DELTA_LENGTH):
        event = copy.deepcopy(first_delta)
        (call,) = event["choices"][0]["delta"]["tool_calls"]
        call["function"]["arguments"] = text[start : start + FILE_DELTA_LENGTH]
        deltas.append(event)
    return [role, call_start, *deltas, finish, usage]


@cache
def body_pieces(wire, stream, shape, number):
    """Return a reply's bytes: a piece for each event of a stream, or else one piece."""
    if shape == "agent":
        message = agent_reply(number)
    elif shape == "together":
        message = work.reply("short", 1)
    else:
        message = work.reply(shape, number)

    native = fakes.render(wire, message, stream=stream)
    if stream and shape == "file":
        native = with_file_deltas(native, work.answer_in(message))
    if stream:
        return fakes.frames(wire, native)
    return [json.dumps(native).encode()]


def choose_reply(model, body):
    """Return the reply's shape and its number, which is an agent's step or the number in the model's name."""
    shape, _, number = model.partition("-")
    if shape == "agent":
        result_count = sum(message["role"] == "tool" for message in body["messages"])
        return shape, result_count // work.CALLS_PER_STEP
    return shape, int(number)


async def read_request(reader):
    """Return a request's path, headers and JSON body."""
    head = await reader.readuntil(b"\r\n\r\n")
    request_line, *header_lines = head.decode().strip().split("\r\n")
    path = request_line.split()[1]

    headers = {}
    for line in header_lines:
        name, value = line.split(": ", 1)
        headers[name.lower()] = value

    body = await reader.readexactly(int(headers["content-length"]))
    return path, headers, json.loads(body)


def response_head(route, pieces):
    content_type = fakes.content_type(route.wire) if route.stream else "application/json"
    length = sum(map(len, pieces))
    return f"HTTP/1.1 200 OK\r\nContent-Type: {content_type}\r\nContent-Length: {length}\r\n\r\n".encode()


async def wait_until_all_are_open(wire, count):
    opened_streams[wire] += 1
    if opened_streams[wire] == count:
        all_opened[wire].set()
    await all_opened[wire].wait()


async def answer(reader, writer):
    path, headers, body = await read_request(reader)
    route = fakes.route(path, headers, body)
    shape, number = choose_reply(route.model, body)
    pieces = body_pieces(route.wire, route.stream, shape, number)

    writer.write(response_head(route, pieces) + pieces[0])
    if shape == "together":
        await wait_until_all_are_open(route.wire, number)
    writer.write(b"".join(pieces[1:]))
    await writer.drain()


async def serve_connection(reader, writer):
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        while True:
            await answer(reader, writer)
    writer.close()


async def main():
    listener = await asyncio.start_server(serve_connection, "127.0.0.1", 0, backlog=2048)
    _, port = listener.sockets[0].getsockname()
    print(port, flush=True)
    await listener.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
