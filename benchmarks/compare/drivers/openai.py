import probes
from openai import OpenAI

from . import API_KEY
from .chat_completions import arguments_of, joined_arguments

# The SDK leaves a string out of the partial arguments until its closing quote arrives.
SHOWS_OPEN_STRINGS = False


def completions_for(task):
    return OpenAI(base_url=task.url, api_key=API_KEY).chat.completions


def call(task):
    completions = completions_for(task)

    def run():
        completion = completions.create(model=task.model, messages=task.messages, tools=task.tools)
        return arguments_of(completion)

    return run


def stream(task):
    completions = completions_for(task)

    def run():
        chunks = completions.create(model=task.model, messages=task.messages, tools=task.tools, stream=True)
        return joined_arguments(chunks)

    return run


def live(task):
    completions = completions_for(task)
    for tool in task.tools:
        tool["function"]["strict"] = True  # Without this, `parsed_arguments` stays `None`.

    def run():
        arguments = None
        with completions.stream(model=task.model, messages=task.messages, tools=task.tools) as events:
            for event in events:
                if event.type == "tool_calls.function.arguments.delta" and event.parsed_arguments is not None:
                    probes.preview(event.parsed_arguments)
                elif event.type == "tool_calls.function.arguments.done":
                    arguments = event.parsed_arguments
        return arguments

    return run
