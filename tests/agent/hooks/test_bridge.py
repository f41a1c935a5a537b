"""Mixing sync and async hooks: threads, event loops and context variables."""

import asyncio
import contextvars
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from toolcall import AIMessage, BaseChatModel, tool
from toolcall.agent import create_agent
from toolcall.agent.middleware import (
    before_agent,
    before_model,
    dynamic_prompt,
    inline,
    wrap_model_call,
    wrap_tool_call,
)
from toolcall.testing import ScriptedModel

from ..driving import PATIENCE, as_kind, calls, every_way, run, sync_and_async, texts
from ..wrappers import passing

pytestmark = pytest.mark.usefixtures("no_thread_is_left")

variable = contextvars.ContextVar("variable", default="")


class Model(BaseChatModel):
    def __init__(self, answer):
        self.answer = answer

    def _generate(self, messages, **options):
        return self.answer(messages)


@pytest.mark.parametrize("way", ["invoke", "ainvoke"])
async def test_sync_code_runs_on_the_callers_thread_but_never_on_its_loop(way):
    threads = []

    def note(*_):
        threads.append(threading.current_thread())

    @dynamic_prompt
    def prompt(request):
        note()
        return "Prompt"

    def answer(messages):
        note()
        return AIMessage("ok")

    outer = passing(wrap_model_call, "async", "outer")
    inner = passing(wrap_model_call, "def", "inner", note)
    agent = create_agent(Model(answer), middleware=[before_model(note), outer, inner, prompt])
    if way == "invoke":
        state = agent.invoke({"messages": "Hi"})
    else:
        state = await agent.ainvoke({"messages": "Hi"})
    assert texts(state) == ["Hi", "ok"]
    on_callers_thread = [thread is threading.current_thread() for thread in threads]
    assert on_callers_thread == [way == "invoke"] * 4


@sync_and_async
def test_inline_hooks_run_in_place(way):
    threads = []

    @before_model
    @inline
    def hook(state, runtime):
        threads.append(threading.current_thread())

    @dynamic_prompt
    @inline
    def prompt(request):
        threads.append(threading.current_thread())
        return "Prompt"

    agent = create_agent(ScriptedModel(["ok"]), middleware=[hook, prompt])
    run(agent, way)
    assert threads == [threading.current_thread()] * 2


@every_way
def test_all_async_code_of_a_run_shares_one_loop(way):
    loops = []

    def note(*_):
        loops.append(asyncio.get_running_loop())

    look = tool("look", description="Look.")(as_kind("async", lambda: note()))
    middleware = [before_agent(as_kind("async", note)), *(passing(wrap_tool_call, "async", n, note) for n in "ab")]
    model = ScriptedModel([calls("look"), "ok"])
    agent = create_agent(model, [look], middleware=middleware)
    run(agent, way)
    assert loops == [loops[0]] * 4


@every_way
@pytest.mark.parametrize("kinds", ["def def def", "async def async", "def async def", "async async async"])
def test_context_variables_carry_through(way, kinds):
    outer, inner, last = kinds.split()
    read = tool("read", description="Read.")(as_kind(last, lambda: variable.get()))

    def appending(kind, name):
        return passing(wrap_tool_call, kind, name, lambda: variable.set(variable.get() + name))

    middleware = [appending(outer, "a"), appending(inner, "b")]
    for limit in (None, 1):
        context = contextvars.copy_context()
        context.run(variable.set, "caller ")
        agent = create_agent(ScriptedModel([calls("read", "read"), calls("read"), "ok"]), [read], middleware=middleware)
        state = context.run(run, agent, way, config={"max_concurrency": limit})
        assert [m.text for m in state["messages"] if m.type == "tool"] == ["caller ab"] * 3


@pytest.mark.parametrize("way", ["batch", "abatch"])
def test_runs_of_a_batch_do_not_see_each_others_variables(way):
    @before_agent
    @inline
    def remember(state, runtime):
        variable.set(variable.get() + state["messages"][0].text)

    agent = create_agent(Model(lambda _: AIMessage(variable.get())), middleware=[remember])
    states = getattr(agent, way)([{"messages": text} for text in "abc"], {"max_concurrency": 1})
    if way == "abatch":
        states = asyncio.run(states)
    assert [texts(state)[1] for state in states] == ["a", "b", "c"]


@every_way
@pytest.mark.parametrize("kind", ["def", "async"])
def test_a_handler_may_be_called_concurrently(way, kind):
    together = threading.Barrier(3, timeout=PATIENCE)

    def answer(messages):
        together.wait()
        return AIMessage(messages[0].text)

    def variants(request):
        return [request.override(system_prompt=text) for text in "abc"]

    def sync(request, handler):
        with ThreadPoolExecutor(3) as pool:
            responses = list(pool.map(handler, variants(request)))
            return responses[1]

    async def twin(request, handler):
        responses = await asyncio.gather(*map(handler, variants(request)))
        return responses[1]

    wrapper = sync if kind == "def" else twin
    agent = create_agent(Model(answer), middleware=[wrap_model_call(wrapper)])
    assert texts(run(agent, way)) == ["Hi", "b"]


async def test_500_runs_at_once_through_nested_sync_wrappers():
    everyone = threading.Barrier(500, timeout=120)

    @tool
    def echo(word: str) -> str:
        """Wait for every other run."""
        everyone.wait()
        return word + variable.get()

    def answer(messages):
        if len(messages) == 1:
            return calls("echo", word=messages[0].text)
        return AIMessage(messages[-1].text)

    model = Model(answer)
    wrappers = [passing(wrap_model_call, "def", f"model{n}") for n in range(3)]
    wrappers += [passing(wrap_tool_call, "def", f"tool{n}") for n in range(3)]
    agent = create_agent(model, [echo], middleware=wrappers)

    async def one(number):
        variable.set(f"/{number}")
        return texts(await agent.ainvoke({"messages": str(number)}))[-1]

    assert await asyncio.gather(*map(one, range(500))) == [f"{number}/{number}" for number in range(500)]


@every_way
def test_async_code_may_invoke_another_agent_synchronously(way):
    def nested(depth):
        @tool
        async def ask() -> str:
            """Ask the next agent."""
            if depth == 0:
                return "deep"
            state = nested(depth - 1).invoke({"messages": "Hi"})
            return texts(state)[2] + "!"

        return create_agent(
            ScriptedModel([calls("ask"), "ok"]), [ask], middleware=[passing(wrap_tool_call, "async", "w")]
        )

    assert texts(run(nested(2), way))[2] == "deep!!"
