"""Each vendor's SDK on its typed path: how to call it, and where the argument text is in what it returns.

Each function in `SDKS` takes the server's URL and whether to use the sync client.
"""

import json
from collections.abc import Callable
from functools import partial
from typing import NamedTuple


class Sdk(NamedTuple):
    """One vendor's client.

    Attributes:
        call: Sends a request, given as keywords, and returns the whole reply.
        stream: Sends a request, and returns the reply's events.
        arguments: Returns the JSON text of the arguments in a whole reply.
        fragment: Returns the part of that text that one event holds.
    """

    call: Callable
    stream: Callable
    arguments: Callable
    fragment: Callable


def chat_arguments(reply):
    call = reply.choices[0].message.tool_calls[0]
    return call.function.arguments


def chat_fragment(chunk):
    text = ""
    for choice in chunk.choices:
        for call in choice.delta.tool_calls or ():
            text += call.function.arguments
    return text


def openai_client(url, sync):
    import openai

    client_class = openai.OpenAI if sync else openai.AsyncOpenAI
    return client_class(base_url=url, api_key="test")


def openai_chat(url, sync):
    create = openai_client(url, sync).chat.completions.create
    return Sdk(create, partial(create, stream=True), chat_arguments, chat_fragment)


def openai_responses(url, sync):
    def arguments(reply):
        return reply.output[0].arguments

    def fragment(event):
        if event.type == "response.function_call_arguments.delta":
            return event.delta
        return ""

    create = openai_client(url, sync).responses.create
    return Sdk(create, partial(create, stream=True), arguments, fragment)


def anthropic(url, sync):
    import anthropic

    def arguments(reply):
        return json.dumps(reply.content[0].input)

    def fragment(event):
        if event.type == "content_block_delta":
            return event.delta.partial_json
        return ""

    client_class = anthropic.Anthropic if sync else anthropic.AsyncAnthropic
    create = client_class(base_url=url, api_key="test", timeout=60).messages.create
    return Sdk(create, partial(create, stream=True), arguments, fragment)


def mistral(url, sync):
    from mistralai.client import Mistral

    # These go through `client` at each call, to keep it alive: it closes its connections when it is collected.
    client = Mistral(server_url=url, api_key="test")

    def call(**body):
        complete = client.chat.complete if sync else client.chat.complete_async
        return complete(**body)

    def stream(**body):
        open_stream = client.chat.stream if sync else client.chat.stream_async
        return open_stream(**body)

    def fragment(event):
        return chat_fragment(event.data)

    return Sdk(call, stream, chat_arguments, fragment)


def cohere(url, sync):
    import cohere

    def arguments(reply):
        return reply.message.tool_calls[0].function.arguments

    def fragment(event):
        if event.type == "tool-call-delta":
            return event.delta.message.tool_calls.function.arguments
        return ""

    client_class = cohere.ClientV2 if sync else cohere.AsyncClientV2
    client = client_class(base_url=url, api_key="test")
    return Sdk(client.chat, client.chat_stream, arguments, fragment)


def gemini(url, sync):
    from google import genai

    client = genai.Client(api_key="test", vertexai=False, http_options={"base_url": url})

    def models():
        return client.models if sync else client.aio.models

    def config(tools):
        return {"tools": tools, "automatic_function_calling": {"disable": True}}

    def call(model, contents, tools):
        return models().generate_content(model=model, contents=contents, config=config(tools))

    def stream(model, contents, tools):
        return models().generate_content_stream(model=model, contents=contents, config=config(tools))

    def arguments(reply):
        if not reply.function_calls:
            return ""
        return json.dumps(reply.function_calls[0].args)

    # A streamed call arrives whole, in an event of the same shape as a reply.
    return Sdk(call, stream, arguments, fragment=arguments)


def bedrock(url, sync):
    """Return `None` for async, since boto3 has no async client."""
    import boto3

    if not sync:
        return None
    client = boto3.client("bedrock-runtime", endpoint_url=url, region_name="us-east-1")

    def call(model, **body):
        return client.converse(modelId=model, **body)

    def stream(model, **body):
        return client.converse_stream(modelId=model, **body)["stream"]

    def arguments(reply):
        block = reply["output"]["message"]["content"][0]
        return json.dumps(block["toolUse"]["input"])

    def fragment(event):
        if "contentBlockDelta" in event:
            return event["contentBlockDelta"]["delta"]["toolUse"]["input"]
        return ""

    return Sdk(call, stream, arguments, fragment)


SDKS = {
    "openai": openai_responses,
    "openai-chat": openai_chat,
    "anthropic": anthropic,
    "mistral": mistral,
    "cohere": cohere,
    "gemini": gemini,
    "bedrock": bedrock,
}
