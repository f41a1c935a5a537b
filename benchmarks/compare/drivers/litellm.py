from functools import partial

import litellm

from . import API_KEY
from .chat_completions import arguments_of, joined_arguments


def request_for(task):
    return partial(
        litellm.completion,
        model=f"openai/{task.model}",
        messages=task.messages,
        tools=task.tools,
        base_url=task.url,
        api_key=API_KEY,
    )


def call(task):
    send = request_for(task)
    return lambda: arguments_of(send())


def stream(task):
    send = request_for(task)
    return lambda: joined_arguments(send(stream=True))
