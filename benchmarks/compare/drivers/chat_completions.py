"""Reads the Chat Completions objects that the `openai` SDK and LiteLLM both return."""

import json


def arguments_of(completion):
    (tool_call,) = completion.choices[0].message.tool_calls
    return json.loads(tool_call.function.arguments)


def joined_arguments(chunks):
    """Join the deltas by hand, which costs less than either library's accumulator."""
    deltas = []
    for chunk in chunks:
        for choice in chunk.choices:
            for tool_call in choice.delta.tool_calls or []:
                deltas.append(tool_call.function.arguments)
    return json.loads("".join(deltas))
