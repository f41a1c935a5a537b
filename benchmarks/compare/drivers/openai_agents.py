"""The Agents SDK is async inside, so it runs on one lasting event loop, with an async tool that needs no thread."""

import asyncio

import agents
import probes
from openai import AsyncOpenAI

from . import API_KEY, STEP_LIMIT

RUNNER = asyncio.Runner()


def agent(task):
    client = AsyncOpenAI(base_url=task.url, api_key=API_KEY)
    adder = agents.Agent(
        name="adder",
        model=agents.OpenAIChatCompletionsModel(model=task.model, openai_client=client),
        tools=[agents.function_tool(probes.async_add, name_override="add")],
    )

    def run():
        result = RUNNER.run(agents.Runner.run(adder, task.messages, max_turns=STEP_LIMIT))
        return result.final_output

    return run
