import probes
from langchain_core.messages import convert_to_messages
from langchain_core.messages.ai import add_ai_message_chunks
from langchain_openai import ChatOpenAI

from . import API_KEY, STEP_LIMIT
from .langchain_style import arguments_of, sum_with_previews


def chat_model(task):
    return ChatOpenAI(model=task.model, base_url=task.url, api_key=API_KEY)


def call(task):
    model = chat_model(task).bind_tools(task.tools)
    messages = convert_to_messages(task.messages)
    return lambda: arguments_of(model.invoke(messages))


def stream(task):
    model = chat_model(task).bind_tools(task.tools)

    def run():
        # `+` after each chunk would parse all of the text so far each time.
        total = add_ai_message_chunks(*model.stream(task.messages))
        return arguments_of(total)

    return run


def live(task):
    model = chat_model(task).bind_tools(task.tools)
    return lambda: arguments_of(sum_with_previews(model.stream(task.messages)))


def agent(task):
    from langchain.agents import create_agent

    graph = create_agent(chat_model(task), [probes.add]).with_config(recursion_limit=STEP_LIMIT)
    return lambda: graph.invoke({"messages": task.messages})["messages"][-1].text
