"""What the tests of the built-in middleware share."""

import asyncio

from toolcall import AIMessage, ToolMessage, tool
from toolcall.agent import Command

THREAD = {"configurable": {"thread_id": "t"}}


class Driver:
    """Calls an agent on one thread, through its sync or its async methods."""

    def __init__(self, sync):
        self.sync = sync

    def __call__(self, agent, given="Hi", config=THREAD):
        if self.sync:
            return agent.invoke(as_input(given), config)
        return asyncio.run(agent.ainvoke(as_input(given), config))

    def stream(self, agent, given="Hi", mode="messages", into=None):
        items = [] if into is None else into

        async def read():
            async for item in agent.astream(as_input(given), THREAD, stream_mode=mode):
                items.append(item)

        if self.sync:
            for item in agent.stream(as_input(given), THREAD, stream_mode=mode):
                items.append(item)
        else:
            asyncio.run(read())
        return items


def as_input(given):
    if given is None or isinstance(given, Command):
        return given
    return {"messages": given}


def calls(*made, text="", **fields):
    """A reply that makes each `(name, args)` call."""
    return AIMessage(text, tool_calls=[{"name": name, "args": args} for name, args in made], **fields)


def pays(*amounts):
    return calls(*(("pay", {"amount": amount}) for amount in amounts))


def payer():
    """A tool, and the amounts that it has paid."""
    paid = []

    @tool
    def pay(amount: int) -> str:
        """Pay."""
        paid.append(amount)
        return f"Paid {amount}."

    return pay, paid


def approve(count=1):
    return Command(resume={"decisions": [{"type": "approve"}] * count})


def results(state):
    return [message for message in state["messages"] if isinstance(message, ToolMessage)]


def last(state):
    return state["messages"][-1].text
