"""`AgentExecutor` and its prompts."""

import itertools
from dataclasses import dataclass

import pytest

from toolcall import AIMessage, tool
from toolcall.agent import (
    AgentExecutor,
    ChatPromptTemplate,
    GraphRecursionError,
    MessagesPlaceholder,
    create_agent,
    create_tool_calling_agent,
)
from toolcall.testing import PROVIDERS, FakeProvider, ScriptedModel

from ..driving import add, calls, run, sync_and_async

PROMPT = ChatPromptTemplate.from_messages(
    [
        ("system", "You are {role}. {{Literal}}"),
        MessagesPlaceholder("chat_history", optional=True),
        ("human", "{input}"),
        ("placeholder", "{agent_scratchpad}"),
    ]
).partial(role="helpful")


@tool
def magic_function(input: int) -> int:
    """Applies a magic function to an input."""
    return input + 2


@tool
async def get_word_length(word: str) -> int:
    """Returns the length of a word."""
    return len(word)


@sync_and_async
@pytest.mark.parametrize("provider", PROVIDERS)
def test_the_example_on_every_wire(way, provider):
    both = [
        {"name": "magic_function", "args": {"input": 3}},
        {"name": "get_word_length", "args": {"word": "chrysanthemum"}},
    ]
    question = "What is the value of magic_function(3)? Also, what is the length of the word chrysanthemum?"
    tools = [magic_function, get_word_length]
    with FakeProvider([AIMessage(tool_calls=both), "5 and 13"]) as fake:
        agent = create_tool_calling_agent(fake.model(provider), tools, PROMPT)
        executor = AgentExecutor(agent=agent, tools=tools, return_intermediate_steps=True)
        result = run(executor, way, {"input": question})
    assert result["input"] == question
    assert result["output"] == "5 and 13"
    steps = [(action.tool, value) for action, value in result["intermediate_steps"]]
    assert steps == [("magic_function", 5), ("get_word_length", 13)]
    assert [request.violations for request in fake.requests] == [[], []]


@sync_and_async
def test_history_verbose_and_user_text(way, capsys):
    model = ScriptedModel([calls("add", a=1, b=2), "Three"])
    agent = create_tool_calling_agent(llm=model, tools=[add], prompt=PROMPT)
    executor = AgentExecutor(agent, verbose=True)
    run(executor, way, {"input": "{role}", "chat_history": [("human", "Hi"), ("ai", "Hello")]})
    assert [message.text for message in model.requests[1].messages] == [
        "You are helpful. {Literal}",
        "Hi",
        "Hello",
        "{role}",
        "",
        "3",
    ]
    assert '-> add({"a": 1, "b": 2})' in capsys.readouterr().out


@sync_and_async
def test_a_looping_model_is_stopped(way):
    model = ScriptedModel(itertools.repeat(calls("add", a=1, b=2)))
    agent = create_tool_calling_agent(model=model, tools=[add], prompt=PROMPT)
    result = run(AgentExecutor(agent, max_iterations=2), way, {"input": "Hi"})
    assert result["output"].startswith("Agent stopped")
    assert len(model.requests) == 2
    with pytest.raises(GraphRecursionError):
        run(AgentExecutor(agent, max_iterations=None), way, {"input": "Hi"})


@pytest.mark.parametrize(
    ("attempt", "told"),
    [
        (lambda: create_tool_calling_agent(ScriptedModel(), [], ChatPromptTemplate(["{input}"])), "agent_scratchpad"),
        (lambda: create_tool_calling_agent(ScriptedModel(), [], "Be brief"), "from_messages"),
        (lambda: ChatPromptTemplate(['Answer {"a": 1}']), "write it twice"),
        (lambda: PROMPT.format_messages(), "needs a value for 'input'"),
    ],
)
def test_mistakes(attempt, told):
    with pytest.raises((TypeError, ValueError), match=told):
        attempt()


def test_an_executor_leaves_the_context_to_its_tools():
    @dataclass
    class Customer:
        name: str = "Amy"

    inner = create_agent(ScriptedModel(["Hello."]), context_schema=Customer, name="inner").as_tool()
    model = ScriptedModel([calls("inner", task="Greet"), "Done."])
    executor = AgentExecutor(create_tool_calling_agent(model, [inner], PROMPT))
    result = executor.invoke({"input": "Hi"}, context=Customer())
    assert result["output"] == "Done."
