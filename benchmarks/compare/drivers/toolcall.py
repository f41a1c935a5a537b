import probes

from toolcall import convert_to_messages, init_chat_model

from . import API_KEY, STEP_LIMIT
from .langchain_style import arguments_of, sum_with_previews


def chat_model(task, settings):
    return init_chat_model(f"openai-chat:{task.model}", base_url=task.url, api_key=API_KEY, **settings)


def call(task, **settings):
    model = chat_model(task, settings).bind_tools(task.tools)
    messages = convert_to_messages(task.messages)
    return lambda: arguments_of(model.invoke(messages))


def stream(task, **settings):
    model = chat_model(task, settings).bind_tools(task.tools)

    def run():
        chunks = model.stream(task.messages)
        total = next(chunks)
        for chunk in chunks:
            total += chunk
        return arguments_of(total)

    return run


def live(task, **settings):
    model = chat_model(task, settings).bind_tools(task.tools)
    return lambda: arguments_of(sum_with_previews(model.stream(task.messages)))


def agent(task, **settings):
    from toolcall.agent import create_agent

    adder = create_agent(chat_model(task, settings), [probes.add])

    def run():
        state = adder.invoke({"messages": task.messages}, {"recursion_limit": STEP_LIMIT})
        return state["messages"][-1].text

    return run
