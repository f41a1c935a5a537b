"""A `wrap_tool_call` that tries a failing tool again. The model's replies are scripted, so this needs no key."""

import asyncio
import time

from toolcall import AIMessage, ToolMessage, tool
from toolcall.agent import create_agent
from toolcall.agent.middleware import wrap_tool_call
from toolcall.testing import ScriptedModel

TRIES = 3
outages = []  # The errors that the tool will raise before it works again.


@tool(idempotent=True)
def stock_level(product: str) -> int:
    """Say how many of a product are in stock."""
    if outages:
        raise outages.pop()
    return 12


@wrap_tool_call
def retry(request, handler):
    """Retry only the tools that are safe to repeat, and tell the model if the tries run out."""
    if request.tool is None or not request.tool.idempotent:
        return handler(request)
    for attempt in range(TRIES):
        time.sleep(0.01 * attempt)  # Under ainvoke this wrapper has its own thread, so it may block.
        try:
            return handler(request)
        except ConnectionError as error:
            print(f"Try {attempt + 1} failed: {error}")
    return ToolMessage("The warehouse cannot be reached.", tool_call_id=request.tool_call["id"], status="error")


print("The model's replies are scripted.")
call = AIMessage(tool_calls=[{"name": "stock_level", "args": {"product": "tea"}}])
model = ScriptedModel([call, "We have 12.", call, "I cannot check just now."])
agent = create_agent(model, [stock_level], middleware=[retry])
question = {"messages": "How much tea is in stock?"}

# Two failures, and then the third try succeeds.
outages += [ConnectionError("connection reset")] * 2
state = agent.invoke(question)
result, answer = state["messages"][-2:]
print(answer.text)
assert isinstance(result, ToolMessage)
assert result.status == "success"
assert result.text == "12"

# Every try fails. The same wrapper also serves an async run.
outages += [ConnectionError("connection reset")] * TRIES
state = asyncio.run(agent.ainvoke(question))
result, answer = state["messages"][-2:]
print(answer.text)
assert isinstance(result, ToolMessage)
assert result.status == "error"
assert not outages
