"""Each vendor's SDK on its typed path: how to call it, and where the argument text is in what it gives."""

import json
from collections.abc import Callable
from typing import NamedTuple


class Sdk(NamedTuple):
    call: Callable
    stream: Callable
    arguments: Callable
    fragment: Callable


def chat_arguments(reply):
    return reply.choices[0].message.tool_calls[0].function.arguments


def chat_fragment(chunk):
    return "".join(call.function.arguments for choice in chunk.choices for call in choice.delta.tool_calls or ())


def openai_client(url, sync):
    import openai

    return (openai.OpenAI if sync else openai.AsyncOpenAI)(base_url=url, api_key="test")


def openai_chat(url, sync):
    create = openai_client(url, sync).chat.completions.create
    return Sdk(create, lambda **body: create(**body, stream=True), chat_arguments, chat_fragment)


def openai_responses(url, sync):
    create = openai_client(url, sync).responses.create
    return Sdk(
        create,
        lambda **body: create(**body, stream=True),
        lambda reply: reply.output[0].arguments,
        lambda event: event.delta if event.type == "response.function_call_arguments.delta" else "",
    )


def anthropic(url, sync):
    import anthropic

    client = (anthropic.Anthropic if sync else anthropic.AsyncAnthropic)(base_url=url, api_key="test", timeout=60)
    return Sdk(
        client.messages.create,
        lambda **body: client.messages.create(**body, stream=True),
        lambda reply: json.dumps(reply.content[0].input),
        lambda event: event.delta.partial_json if event.type == "content_block_delta" else "",
    )


def mistral(url, sync):
    from mistralai.client import Mistral

    client = Mistral(server_url=url, api_key="test")
    return Sdk(
        lambda **body: (client.chat.complete if sync else client.chat.complete_async)(**body),
        lambda **body: (client.chat.stream if sync else client.chat.stream_async)(**body),
        chat_arguments,
        lambda event: chat_fragment(event.data),
    )


def cohere(url, sync):
    import cohere

    client = (cohere.ClientV2 if sync else cohere.AsyncClientV2)(base_url=url, api_key="test")
    return Sdk(
        client.chat,
        client.chat_stream,
        lambda reply: reply.message.tool_calls[0].function.arguments,
        lambda event: event.delta.message.tool_calls.function.arguments if event.type == "tool-call-delta" else "",
    )


def gemini(url, sync):
    from google import genai

    client = genai.Client(api_key="test", vertexai=False, http_options={"base_url": url})

    def sender(method):
        def send(model, contents, tools):
            config = {"tools": tools, "automatic_function_calling": {"disable": True}}
            return getattr((client if sync else client.aio).models, method)(
                model=model, contents=contents, config=config
            )

        return send

    def arguments(reply):
        return json.dumps(reply.function_calls[0].args) if reply.function_calls else ""

    return Sdk(sender("generate_content"), sender("generate_content_stream"), arguments, arguments)


def bedrock(url, sync):
    import boto3

    if not sync:
        return None
    client = boto3.client("bedrock-runtime", endpoint_url=url, region_name="us-east-1")
    return Sdk(
        lambda model, **body: client.converse(modelId=model, **body),
        lambda model, **body: client.converse_stream(modelId=model, **body)["stream"],
        lambda reply: json.dumps(reply["output"]["message"]["content"][0]["toolUse"]["input"]),
        lambda event: event["contentBlockDelta"]["delta"]["toolUse"]["input"] if "contentBlockDelta" in event else "",
    )


SDKS = {"openai": openai_responses, "openai-chat": openai_chat}
SDKS |= {make.__name__: make for make in (anthropic, mistral, cohere, gemini, bedrock)}
