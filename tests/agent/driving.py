"""Runs an agent in each of the ways that a user can. Every reply in these tests is scripted."""

import asyncio
import functools

import pytest

from toolcall import AIMessage, tool

sync_and_async = pytest.mark.parametrize("way", ["invoke", "ainvoke"])
both_streams = pytest.mark.parametrize("way", ["stream", "astream"])
every_way = pytest.mark.parametrize("way", ["invoke", "ainvoke", "stream", "astream"])
THREAD = {"configurable": {"thread_id": "t"}}
PATIENCE = 20  # Seconds until a wait counts as a hang.


@tool
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def calls(*names, text="", **args):
    return AIMessage(text, tool_calls=[{"name": name, "args": args} for name in names])


def texts(state):
    return [message.text for message in state["messages"]]


def run(agent, way, input="Hi", config=None, **options):
    """Run the agent with the method that `way` names, and return the final state."""
    if isinstance(input, str):
        input = {"messages": input}
    if way == "invoke":
        return agent.invoke(input, config, **options)
    if way == "ainvoke":
        return asyncio.run(agent.ainvoke(input, config, **options))
    states = streamed(agent, way, "values", input, config, **options)
    return states[-1]


def streamed(agent, way, mode, input=None, config=None, *, each=None, **options):
    """The items of a stream. It is closed early if `each(item)` is true."""
    input = input or {"messages": "Hi"}
    stream = getattr(agent, way)(input, config, stream_mode=mode, **options)
    items = []

    async def read():
        async for item in stream:
            items.append(item)
            if each and each(item):
                break
        await stream.aclose()
        assert asyncio.all_tasks() == {asyncio.current_task()}

    if way == "astream":
        asyncio.run(read())
        return items
    for item in stream:
        items.append(item)
        if each and each(item):
            break
    stream.close()
    return items


def as_kind(kind, function):
    """`function` as a `def` or as an `async def` that really needs a loop."""

    async def twin(*args, **kwargs):
        await asyncio.sleep(0)
        return function(*args, **kwargs)

    if kind == "def":
        return function
    return functools.wraps(function)(twin)
