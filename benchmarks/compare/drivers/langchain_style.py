"""Reads the messages that toolcall and LangChain both return."""

import probes


def arguments_of(message):
    (tool_call,) = message.tool_calls
    return tool_call["args"]


def sum_with_previews(chunks):
    total = next(chunks)
    for chunk in chunks:
        total += chunk
        for tool_call in total.tool_calls:
            probes.preview(tool_call["args"])
    return total
