"""Pydantic AI is async inside, so it runs on one lasting event loop, with an async tool that needs no thread."""

import asyncio

import probes
from pydantic_ai import Agent, Tool, ToolDefinition, UsageLimits, direct
from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart, ToolCallPart, ToolReturnPart, UserPromptPart
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from . import API_KEY, STEP_LIMIT

RUNNER = asyncio.Runner()


def chat_model(task):
    provider = OpenAIProvider(base_url=task.url, api_key=API_KEY)
    return OpenAIChatModel(task.model, provider=provider)


def request_for(task):
    """Return the arguments of a direct request, which skips the agent's machinery."""
    tools = [convert_tool(**tool["function"]) for tool in task.tools]
    return {
        "model": chat_model(task),
        "messages": [convert_message(message) for message in task.messages],
        "model_request_parameters": ModelRequestParameters(function_tools=tools),
    }


def convert_tool(name, description, parameters):
    return ToolDefinition(name=name, description=description, parameters_json_schema=parameters)


def convert_message(message):
    match message:
        case {"role": "user", "content": text}:
            return ModelRequest(parts=[UserPromptPart(text)])
        case {"role": "assistant", "tool_calls": [{"id": call_id, "function": function}]}:
            part = ToolCallPart(function["name"], function["arguments"], tool_call_id=call_id)
            return ModelResponse(parts=[part])
        case {"role": "assistant", "content": text}:
            return ModelResponse(parts=[TextPart(text)])
        case {"role": "tool", "content": text, "tool_call_id": call_id}:
            return ModelRequest(parts=[ToolReturnPart("add", text, tool_call_id=call_id)])
    raise ValueError(f"There is no conversion for {message!r}.")


def call(task):
    request = request_for(task)

    def run():
        response = RUNNER.run(direct.model_request(**request))
        return response.tool_calls[0].args_as_dict()

    return run


def stream(task):
    request = request_for(task)

    async def read_stream():
        async with direct.model_request_stream(**request) as streamed:
            async for _event in streamed:
                pass
        return streamed.get()

    def run():
        response = RUNNER.run(read_stream())
        return response.tool_calls[0].args_as_dict()

    return run


def agent(task):
    adder = Agent(chat_model(task), tools=[Tool(probes.async_add, name="add")])
    question = task.messages[0]["content"]
    limits = UsageLimits(request_limit=STEP_LIMIT)

    def run():
        result = RUNNER.run(adder.run(question, usage_limits=limits))
        return result.output

    return run
