"""Asks a server through each vendor's own SDK, on the SDK's typed path, and reads the reply into one shape."""

import contextlib
import json
from collections.abc import Callable
from typing import NamedTuple

import anthropic
import boto3
import botocore.config
import botocore.exceptions
import cohere
import cohere.core
import openai
from google import genai
from mistralai.client import Mistral
from mistralai.client.errors import MistralError


class Call(NamedTuple):
    id: str
    name: str
    args: dict


class Reading(NamedTuple):
    reasoning: str
    text: str
    calls: list[Call]
    finish_reason: str
    input_tokens: int
    output_tokens: int


def check_against_sdk_types(reply):
    """The OpenAI and Anthropic SDKs build their types without validating."""
    type(reply).model_validate(reply.to_dict())


def chat_calls(calls):
    return [Call(call.id, call.function.name, json.loads(call.function.arguments)) for call in calls or ()]


def read_chat(url, stream, messages):
    with openai.OpenAI(base_url=url, api_key="test", max_retries=0) as client:
        if stream:
            options = {"include_usage": True}
            with client.chat.completions.stream(model="m", messages=messages, stream_options=options) as events:
                reply = events.get_final_completion()
        else:
            reply = client.chat.completions.create(model="m", messages=messages)
            check_against_sdk_types(reply)
    choice = reply.choices[0]
    return Reading(
        reasoning=choice.message.reasoning_content,
        text=choice.message.content,
        calls=chat_calls(choice.message.tool_calls),
        finish_reason=choice.finish_reason,
        input_tokens=reply.usage.prompt_tokens,
        output_tokens=reply.usage.completion_tokens,
    )


def read_responses(url, stream, messages):
    with openai.OpenAI(base_url=url, api_key="test", max_retries=0) as client:
        if stream:
            with client.responses.stream(model="m", input=messages) as events:
                deltas = [event.delta for event in events if event.type.endswith(".delta")]
                reply = events.get_final_response()
        else:
            reply = client.responses.create(model="m", input=messages)
            check_against_sdk_types(reply)
    reasoning_item, _message, *call_items = reply.output
    reasoning = reasoning_item.summary[0].text
    if stream:  # The final response is the closing event's copy, which says nothing about the deltas.
        assert "".join(deltas).startswith(reasoning + reply.output_text + '{"city"')
    return Reading(
        reasoning=reasoning,
        text=reply.output_text,
        calls=[Call(item.call_id, item.name, json.loads(item.arguments)) for item in call_items],
        finish_reason=reply.status,
        input_tokens=reply.usage.input_tokens,
        output_tokens=reply.usage.output_tokens,
    )


def read_anthropic(url, stream, messages):
    with anthropic.Anthropic(base_url=url, api_key="test", max_retries=0) as client:
        if stream:
            with client.messages.stream(model="m", messages=messages, max_tokens=99) as events:
                reply = events.get_final_message()
        else:
            reply = client.messages.create(model="m", messages=messages, max_tokens=99)
            check_against_sdk_types(reply)
    thinking, text, *calls = reply.content
    assert thinking.signature
    return Reading(
        reasoning=thinking.thinking,
        text=text.text,
        calls=[Call(call.id, call.name, call.input) for call in calls],
        finish_reason=reply.stop_reason,
        input_tokens=reply.usage.input_tokens,
        output_tokens=reply.usage.output_tokens,
    )


def read_mistral(url, stream, messages):
    with Mistral(server_url=url, api_key="test") as client:
        if stream:
            chunks = [event.data for event in client.chat.stream(model="m", messages=messages)]
            deltas = [chunk.choices[0].delta for chunk in chunks]
            last = chunks[-1]
        else:
            last = client.chat.complete(model="m", messages=messages)
            deltas = [last.choices[0].message]

    reasoning = ""
    text = ""
    calls = {}
    for delta in deltas:
        if isinstance(delta.content, list):
            for part in delta.content:
                reasoning += "".join(thought.text for thought in getattr(part, "thinking", ()))
                text += getattr(part, "text", "")
        else:
            text += delta.content or ""
        for call in delta.tool_calls or ():
            if call.index in calls:
                calls[call.index].function.arguments += call.function.arguments
            else:
                calls[call.index] = call
    return Reading(
        reasoning=reasoning,
        text=text,
        calls=chat_calls(calls.values()),
        finish_reason=last.choices[0].finish_reason,
        input_tokens=last.usage.prompt_tokens,
        output_tokens=last.usage.completion_tokens,
    )


def read_cohere(url, stream, messages):
    request = {"model": "m", "messages": messages, "request_options": {"max_retries": 0}}
    with cohere.ClientV2(base_url=url, api_key="test") as client:
        if stream:
            events = list(client.chat_stream(**request))
            end = events[-1].delta
            parts = [event.delta.message.content for event in events if event.type == "content-delta"]
            calls = cohere_streamed_calls(events)
        else:
            end = client.chat(**request)
            parts = end.message.content
            calls = end.message.tool_calls
    if getattr(end, "error", None):  # The SDK does not raise.
        raise RuntimeError(end.error)
    return Reading(
        reasoning="".join(getattr(part, "thinking", None) or "" for part in parts),
        text="".join(getattr(part, "text", None) or "" for part in parts),
        calls=chat_calls(calls),
        finish_reason=end.finish_reason,
        input_tokens=end.usage.tokens.input_tokens,
        output_tokens=end.usage.tokens.output_tokens,
    )


def cohere_streamed_calls(events):
    calls = []
    for event in events:
        if event.type == "tool-call-start":
            calls.append(event.delta.message.tool_calls.dict())
        elif event.type == "tool-call-delta":
            calls[event.index]["function"]["arguments"] += event.delta.message.tool_calls.function.arguments
    return [cohere.ToolCallV2(**call) for call in calls]


def read_gemini(url, stream, messages):
    contents = [{"role": message["role"], "parts": [{"text": message["content"]}]} for message in messages]
    with genai.Client(api_key="test", http_options={"base_url": url}) as client:
        if stream:
            chunks = list(client.models.generate_content_stream(model="m", contents=contents))
        else:
            chunks = [client.models.generate_content(model="m", contents=contents)]
    parts = []
    calls = []
    for chunk in chunks:
        parts += chunk.candidates[0].content.parts
        calls += chunk.function_calls or ()
    last = chunks[-1]
    return Reading(
        reasoning="".join(part.text or "" for part in parts if part.thought),
        text="".join(part.text or "" for part in parts if not part.thought),
        calls=[Call(call.id, call.name, call.args) for call in calls],
        finish_reason=last.candidates[0].finish_reason,
        input_tokens=last.usage_metadata.prompt_token_count,
        output_tokens=last.usage_metadata.candidates_token_count,
    )


def read_bedrock(url, stream, messages):
    keys = {"aws_access_key_id": "test", "aws_secret_access_key": "test", "region_name": "us-east-1"}
    config = botocore.config.Config(retries={"total_max_attempts": 1})
    messages = [{"role": message["role"], "content": [{"text": message["content"]}]} for message in messages]
    with contextlib.closing(boto3.client("bedrock-runtime", endpoint_url=url, config=config, **keys)) as client:
        if stream:
            events = client.converse_stream(modelId="m", messages=messages)["stream"]
            return bedrock_stream_reading(list(events))
        reply = client.converse(modelId="m", messages=messages)
    thought, text, *call_blocks = reply["output"]["message"]["content"]
    calls = [block["toolUse"] for block in call_blocks]
    return Reading(
        reasoning=thought["reasoningContent"]["reasoningText"]["text"],
        text=text["text"],
        calls=[Call(call["toolUseId"], call["name"], call["input"]) for call in calls],
        finish_reason=reply["stopReason"],
        input_tokens=reply["usage"]["inputTokens"],
        output_tokens=reply["usage"]["outputTokens"],
    )


def bedrock_stream_reading(events):
    reasoning = ""
    text = ""
    calls = []
    for event in events:
        match event:
            case {"contentBlockDelta": {"delta": {"reasoningContent": {"text": piece}}}}:
                reasoning += piece
            case {"contentBlockDelta": {"delta": {"text": piece}}}:
                text += piece
            case {"contentBlockStart": {"start": {"toolUse": call}}}:
                calls.append(call | {"input": ""})
            case {"contentBlockDelta": {"delta": {"toolUse": {"input": piece}}}}:
                calls[-1]["input"] += piece
    usage = events[-1]["metadata"]["usage"]
    return Reading(
        reasoning=reasoning,
        text=text,
        calls=[Call(call["toolUseId"], call["name"], json.loads(call["input"])) for call in calls],
        finish_reason=events[-2]["messageStop"]["stopReason"],
        input_tokens=usage["inputTokens"],
        output_tokens=usage["outputTokens"],
    )


class Sdk(NamedTuple):
    read: Callable[..., Reading]
    error_class: type[Exception]
    finish_reason_with_calls: str
    overflow_words: str


SDKS = {
    "openai-chat": Sdk(read_chat, openai.APIStatusError, "tool_calls", "exceeds the context window"),
    "openai-responses": Sdk(read_responses, openai.APIStatusError, "completed", "exceeds the context window"),
    "anthropic": Sdk(read_anthropic, anthropic.APIStatusError, "tool_use", "prompt is too long"),
    "mistral": Sdk(read_mistral, MistralError, "tool_calls", "3051"),
    "cohere": Sdk(read_cohere, cohere.core.ApiError, "TOOL_CALL", "too many tokens"),
    "gemini": Sdk(read_gemini, genai.errors.APIError, "STOP", "input token count"),
    "bedrock": Sdk(read_bedrock, botocore.exceptions.ClientError, "tool_use", "ValidationException.*Input is too long"),
}


def status_of(error):
    if isinstance(error, botocore.exceptions.ClientError):
        return error.response["ResponseMetadata"]["HTTPStatusCode"]
    return getattr(error, "status_code", None) or error.code
