"""Client CPU milliseconds for an agent's run of 25 steps with two parallel calls each."""

import asyncio
import tempfile
import uuid

import work

from toolcall import init_chat_model
from toolcall.agent import SqliteSaver, create_agent
from toolcall.agent.middleware import AgentMiddleware


def add(a: int, b: int) -> int:
    """Add two integers."""
    return a + b


class Passing(AgentMiddleware):
    """Four plain `def` hooks that change nothing. Under `ainvoke`, they run on threads."""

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


def measure(url, runner, settings):
    """Return the CPU milliseconds of one run: with `ainvoke` on `runner`, or with `invoke` if that is `None`."""
    model = init_chat_model("openai-chat:agent", base_url=url, api_key="test")
    agent = create_agent(model, [add], **settings)

    def invoke(question, config):
        if runner is None:
            return agent.invoke(question, config)
        return runner.run(agent.ainvoke(question, config))

    def run():
        config = {"configurable": {"thread_id": uuid.uuid4().hex}}
        state = invoke({"messages": "Go."}, config)
        messages = state["messages"]
        return len(messages), messages[-1].text

    # The question and the answer, and a reply and two results for each step.
    message_count = 2 + 3 * work.AGENT_STEPS
    (milliseconds,) = work.cpu_ms(work.Job(run, expected=(message_count, "done")))
    return milliseconds


def main():
    with work.server() as url, tempfile.TemporaryDirectory() as folder, asyncio.Runner() as runner:
        variants = {
            "bare": {},
            "ten middleware of four hooks each": {"middleware": [Passing(f"m{number}") for number in range(10)]},
            "with SQLite": {"checkpointer": SqliteSaver(f"{folder}/threads.db")},
        }
        work.print_header("Agent, CPU ms", "invoke", "ainvoke")
        for label, settings in variants.items():
            sync_ms = measure(url, None, settings)
            async_ms = measure(url, runner, settings)
            work.print_row(label, f"{sync_ms:.0f}", f"{async_ms:.0f}")


if __name__ == "__main__":
    main()
