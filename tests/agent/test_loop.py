"""The loop: input, state, tools, invalid calls, limits, the cache, the store and the graph."""

import asyncio
import itertools
import operator
import threading
from typing import Annotated, NotRequired

import pytest

from toolcall import AIMessage, HumanMessage, ProviderError, RemoveMessage, ToolMessage, tool
from toolcall.agent import (
    REMOVE_ALL_MESSAGES,
    AgentState,
    Command,
    GraphRecursionError,
    InMemoryCache,
    InMemorySaver,
    InMemoryStore,
    InvalidToolCallsError,
    InvalidUpdateError,
    PrivateStateAttr,
    ToolRuntime,
    add_messages,
    create_agent,
)
from toolcall.agent.middleware import after_agent, after_model, before_model, dynamic_prompt, wrap_model_call
from toolcall.testing import FakeProvider, ScriptedModel

from .driving import PATIENCE, THREAD, add, as_kind, calls, every_way, run, sync_and_async, texts

CUT_OFF = AIMessage(invalid_tool_calls=[{"name": "add", "args": '{"a": 1, "b": 12', "error": "It was cut off."}])


class Cart(AgentState):
    messages: Annotated[list, add_messages]
    items: Annotated[list[str], operator.add]
    drafts: NotRequired[Annotated[list, add_messages]]
    owner: NotRequired[str]
    secret: Annotated[NotRequired[str], PrivateStateAttr]


@sync_and_async
@pytest.mark.parametrize(
    "given", ["Hi", HumanMessage("Hi"), ["Hi"], [("user", "Hi")], [{"role": "user", "content": "Hi"}]]
)
def test_input_forms(way, given):
    model = ScriptedModel(["Hello"])
    state = run(create_agent(model.bind_tools([add]), system_prompt="Be brief", name="bot"), way, {"messages": given})
    assert texts(state) == ["Hi", "Hello"] and all(m.id for m in state["messages"])
    assert (model.requests[0].messages[0].text, model.requests[0].tools) == ("Be brief", [])
    assert state["messages"][1].name == "bot"


@pytest.mark.parametrize("given", ["Hi", ["Hi"], {"input": "Hi"}])
def test_wrong_input_is_refused(given):
    with pytest.raises(TypeError, match='{"messages": "Hello"}'):
        create_agent(ScriptedModel()).invoke(given)


@sync_and_async
@pytest.mark.parametrize("stored", [False, True])
def test_state_keys(way, stored):
    @tool
    def buy(runtime: ToolRuntime) -> Command:
        """Buy tea."""
        result = ToolMessage(runtime.state["secret"], tool_call_id=runtime.tool_call_id)
        return Command(update={"items": ["tea"], "drafts": "note", "messages": [result], "undeclared": 1})

    hook = before_model(state_schema=Cart)(lambda state, runtime: {"secret": state.get("secret", "hook's")})
    saver = InMemorySaver() if stored else None
    model = ScriptedModel([calls("buy", "buy"), "ok"])
    agent = create_agent(model, [buy], middleware=[hook], state_schema=AgentState[str], checkpointer=saver)
    given = {"messages": "Hi", "items": ["jam"], "owner": "Amy", "secret": "caller's", "other": 1}
    state = run(agent, way, given, THREAD)
    assert set(state) == {"messages", "items", "drafts", "owner"} and given["items"] == ["jam"]
    assert (state["items"], texts(state)[2], len(state["drafts"])) == (["jam", "tea", "tea"], "hook's", 2)
    assert not stored or agent.get_state(THREAD).values["drafts"] == state["drafts"]


@sync_and_async
@pytest.mark.parametrize(
    ("edit", "left"),
    [
        (lambda old: [AIMessage("New", id=old[1].id)], ["Hi", "New"]),
        (lambda old: [RemoveMessage(id=old[0].id)], ["Hello"]),
        (lambda old: [RemoveMessage(id=REMOVE_ALL_MESSAGES), "Summary", old[1]], ["Summary", "Hello"]),
    ],
)
def test_messages_merge_by_id(way, edit, left):
    hook = after_agent(lambda state, runtime: {"messages": edit(state["messages"])})
    assert texts(run(create_agent(ScriptedModel(["Hello"]), middleware=[hook]), way)) == left


@sync_and_async
@pytest.mark.parametrize(("answers", "error"), [(True, InvalidUpdateError), (False, ValueError)])
def test_wrong_commands(way, answers, error):
    @tool
    def claim(runtime: ToolRuntime) -> Command:
        """Claim the cart."""
        return Command(
            update={"owner": "x", "messages": [ToolMessage("", tool_call_id=runtime.tool_call_id)] * answers}
        )

    with pytest.raises(error, match="reducer" if answers else "must answer its call"):
        run(create_agent(ScriptedModel([calls("claim", "claim")]), [claim], state_schema=Cart), way)


@every_way
@pytest.mark.parametrize("kind", ["def", "async"])
def test_calls_run_together_and_are_stored_in_order(way, kind):
    second_done = threading.Event()

    async def wait() -> bool:
        return await asyncio.to_thread(second_done.wait, PATIENCE)

    first = tool("first", description="Wait.")(wait if kind == "async" else lambda: second_done.wait(PATIENCE))
    second = tool("second", description="Go.")(as_kind(kind, lambda: second_done.set()))
    state = run(create_agent(ScriptedModel([calls("first", "second"), "ok"]), [first, second]), way)
    assert texts(state)[2:4] == ["true", "null"]


@sync_and_async
def test_max_concurrency_and_sequential(way):
    running, peaks, pair = [], [], threading.Barrier(2, timeout=PATIENCE)

    def work(name, wait):
        running.append(name)
        wait()
        peaks.append((name, len(running)))
        wait()
        running.pop()

    shared = tool("shared", description="Share.")(lambda: work("shared", pair.wait))
    alone = tool("alone", description="Do not.", sequential=True)(lambda: work("alone", lambda: None))
    model = ScriptedModel([calls(*["shared"] * 4, "alone", "alone", "shared", "shared"), "ok"])
    run(create_agent(model, [shared, alone]), way, config={"max_concurrency": 2})
    assert peaks == [("shared", 2)] * 4 + [("alone", 1)] * 2 + [("shared", 2)] * 2


@sync_and_async
@pytest.mark.parametrize("kind", ["def", "async"])
def test_a_timeout_tells_the_model_that_the_outcome_is_unknown(way, kind):
    release = threading.Event()

    async def hang():
        await asyncio.Event().wait()

    slow = tool("slow", description="Hang.", timeout=0.01)(hang if kind == "async" else lambda: release.wait(PATIENCE))
    result = run(create_agent(ScriptedModel([calls("slow"), "ok"]), [slow]), way)["messages"][2]
    release.set()
    assert result.status == "error" and "outcome is unknown" in result.text


@sync_and_async
def test_return_direct_and_artifacts(way):
    rows = object()
    find = tool("find", description="Find.", return_direct=True, response_format="content_and_artifact")(
        lambda: ({"city": "Zürich"}, rows)
    )
    model = ScriptedModel([calls("find", "add", a="7", b=1, extra=0), calls("find")])
    state = run(create_agent(model, [find, add]), way)
    assert texts(state)[3:] == ["8", "", '{"city": "Zürich"}'] and state["messages"][-1].artifact is rows


@every_way
def test_an_exception_carries_the_finished_results(way):
    started = threading.Event()
    paid = tool("paid", description="Pay.")(lambda: started.set() or "paid")
    fails = tool("fails", description="Fail.")(lambda: started.wait(PATIENCE) / 0)
    with pytest.raises(ZeroDivisionError) as caught:
        run(create_agent(ScriptedModel([calls("fails", "paid")]), [paid, fails]), way)
    assert texts(caught.value.agent_state) == ["Hi", "", "paid"]


BAD_REPLIES = pytest.mark.parametrize(
    ("bad", "told"),
    [
        (CUT_OFF, "cut off"),
        (calls("ad"), "add"),
        (calls("add", a="x", b=1), "integer"),
        (ProviderError("tool_use_failed", "malformed_tool_call"), "tool_use_failed"),
    ],
)


@every_way
@BAD_REPLIES
def test_invalid_calls_go_back_to_the_model(way, bad, told):
    model = ScriptedModel([bad, bad, calls("add", a=1, b=2), bad, bad, "Done"])
    assert texts(run(create_agent(model, [add]), way))[-1] == "Done"
    assert told in model.requests[1].messages[-1].text


@sync_and_async
@BAD_REPLIES
@pytest.mark.parametrize(("settings", "tries"), [({}, 3), ({"max_invalid_replies": 1}, 1)])
def test_invalid_calls_are_bounded(way, bad, told, settings, tries):
    model = ScriptedModel(itertools.repeat(bad))
    with pytest.raises(InvalidToolCallsError, match=told):
        run(create_agent(model, [add], **settings), way)
    assert len(model.requests) == tries


@sync_and_async
def test_a_hook_that_replaces_a_call_with_text_ends_the_run(way):
    @after_model
    def refuse(state, runtime):
        reply = state["messages"][-1]
        return {"messages": [AIMessage("No", id=reply.id)]} if reply.tool_calls else None

    model = ScriptedModel([CUT_OFF, calls("add", a=1, b=2)])
    assert texts(run(create_agent(model, [add], middleware=[refuse]), way))[-1] == "No"


@sync_and_async
@pytest.mark.parametrize(("config", "model_calls"), [(None, 100), ({"recursion_limit": 5}, 3)])
def test_the_recursion_limit_counts_model_and_tool_steps(way, config, model_calls):
    model = ScriptedModel(itertools.repeat(calls("add", a=1, b=2)))
    with pytest.raises(GraphRecursionError, match="recursion_limit"):
        run(create_agent(model, [add], middleware=[before_model(lambda *_: None)]), way, config=config)
    assert len(model.requests) == model_calls


@sync_and_async
def test_a_paused_turn_is_resumed_with_the_providers_own_tool(way):
    paused = AIMessage("Searching", finish_reason="other")  # The fake sends this as "pause_turn".
    hosted = {"type": "web_search_20250305", "name": "web_search"}
    with FakeProvider([paused, "Found"]) as fake:
        state = run(create_agent(fake.model("anthropic"), [hosted]), way)
    assert [m.type for m in state["messages"]] == ["human", "ai", "ai"] and texts(state)[-1] == "Found"
    assert fake.requests[1].body["tools"] == [hosted] and fake.requests[1].body["messages"][-1]["role"] == "assistant"


@every_way
def test_an_agent_as_a_tool_shares_the_context(way):
    prompt = dynamic_prompt(lambda request: f"For {request.runtime.context}")
    inner = ScriptedModel([calls("add", a=1, b=2), "It is 3"])
    helper = create_agent(inner, [add], middleware=[prompt], name="adder").as_tool()
    state = run(create_agent(ScriptedModel([calls("adder", task="1+2"), "ok"]), [helper]), way, context="Amy")
    assert texts(state) == ["Hi", "", "It is 3", "ok"]
    assert [m.text for m in inner.requests[0].messages] == ["For Amy", "1+2"]


@every_way
def test_the_cache_answers_only_an_identical_request(way):
    cache = InMemoryCache()
    with FakeProvider([calls("add", a=1, b=2), "3", *"abcd"]) as fake:

        def ask(text="Hi", tools=(add,), prompt=None, **settings):
            agent = create_agent(fake.model("anthropic", **settings), tools, system_prompt=prompt, cache=cache)
            return texts(run(agent, way, text))[-1]

        assert [ask(), ask(), ask("Ho"), ask(tools=()), ask(prompt="P"), ask(max_tokens=50)] == list("33abcd")


@sync_and_async
def test_the_store_outlives_runs(way):
    @tool
    def remember(runtime: ToolRuntime) -> None:
        """Remember."""
        runtime.store.put(("users", "amy"), "likes", {"drink": "tea"})

    store = InMemoryStore()
    run(create_agent(ScriptedModel([calls("remember"), "ok"]), [remember], store=store), way)
    store.get(("users", "amy"), "likes").value.clear()
    assert [item.key for item in store.search(("users",), filter={"drink": "tea"})] == ["likes"]
    assert store.search(("users",), filter={"drink": "gin"}) == store.search(("other",)) == []
    store.delete(("users", "amy"), "likes")
    assert asyncio.run(store.aget(("users", "amy"), "likes")) is None


def test_debug_prints_each_update(capsys):
    run(create_agent(ScriptedModel([calls("add", a=1, b=2), "3"]), [add], debug=True), "invoke")
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == ["[model]", "[tools]", "[model]"]


def test_the_graph_has_only_edges_that_can_be_taken():
    def edges(*tools, **settings):
        drawn = create_agent(ScriptedModel(), tools, **settings).get_graph().draw_mermaid()
        return {"{0}>{2}".format(*line.replace("__", "").split()) for line in drawn.splitlines() if "->" in line}

    loop = {"start>model", "model>tools", "model>end", "tools>model"}
    assert edges() == edges(middleware=[dynamic_prompt(lambda _: "")]) == {"start>model", "model>end"}
    assert edges(add) == loop
    assert edges(tool("direct", description="End.", return_direct=True)(lambda: 1)) == loop | {"tools>end"}
    guard = before_model(name="g", can_jump_to=["end"])(print)
    assert edges(middleware=[guard]) == {
        "start>g_before_model",
        "g_before_model>model",
        "g_before_model>end",
        "model>end",
    }


def test_another_model_keeps_the_limits_that_were_bound_to_the_agents():
    other = ScriptedModel(["Hi"])
    swap = wrap_model_call(lambda request, handler: handler(request.override(model=other)))
    first = ScriptedModel().bind_tools([add], parallel_tool_calls=False)
    run(create_agent(first, [add], middleware=[swap]), "invoke")
    assert other.requests[0].options["parallel_tool_calls"] is False
