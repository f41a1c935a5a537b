"""Client CPU milliseconds for an agent's run of 25 steps with two parallel calls each."""

import asyncio
import itertools
import tempfile

import work

from toolcall import init_chat_model
from toolcall.agent import SqliteSaver, create_agent
from toolcall.agent.middleware import AgentMiddleware


def add(a: int, b: int) -> int:
    """Add two integers."""
    return a + b


class Passing(AgentMiddleware):
    """Four plain `def` hooks that change nothing. Under `ainvoke`, each call of one takes a thread."""

    def __init__(self, name):
        self.name = name

    def before_model(self, state, runtime):
        return None

    def after_model(self, state, runtime):
        return None

    def wrap_model_call(self, request, handler):
        return handler(request)

    def wrap_tool_call(self, request, handler):
        return handler(request)


def measure(url, runner, **settings):
    agent = create_agent(init_chat_model("openai-chat:agent", base_url=url, api_key="test"), [add], **settings)
    threads = itertools.count()

    def run():
        start = {"messages": "Go."}, {"configurable": {"thread_id": f"{runner is None}-{next(threads)}"}}
        messages = (runner.run(agent.ainvoke(*start)) if runner else agent.invoke(*start))["messages"]
        return len(messages), messages[-1].text

    return work.cpu_ms((run, (2 + 3 * work.AGENT_STEPS, "done")))[0]


if __name__ == "__main__":
    with work.server() as url, tempfile.TemporaryDirectory() as folder, asyncio.Runner() as runner:
        print("| Agent, CPU ms | invoke | ainvoke |\n|---|---|---|")
        for label, settings in {
            "bare": {},
            "ten middleware of four hooks each": {"middleware": [Passing(f"m{n}") for n in range(10)]},
            "with SQLite": {"checkpointer": SqliteSaver(f"{folder}/threads.db")},
        }.items():
            print(f"| {label} | {measure(url, None, **settings):.0f} | {measure(url, runner, **settings):.0f} |")
