import asyncio
import itertools

import pytest

from toolcall import AIMessage, BaseTool, tool
from toolcall.agent import InMemorySaver, SqliteSaver, create_agent
from toolcall.agent import middleware as mw
from toolcall.agent.middleware.tool_search.keywords import search_by_keywords
from toolcall.testing import FakeProvider, HttpError, ScriptedModel

from ...adapters.wires import MODELS
from .support import approve, calls, last, payer, pays, results

pytestmark = pytest.mark.filterwarnings("ignore::toolcall.errors.AdjustmentWarning")

CLAUDE = "anthropic:claude-sonnet-5-5"
GPT = "openai:gpt-6.1-sol"
DEFERRING = [CLAUDE, GPT]
EVERY_MODEL = [*DEFERRING, *MODELS.values(), "xai:grok-4.7"]


def named(name, description="Does it."):
    return BaseTool(name=name, description=description, func=lambda: f"{name} ran.")


FILLER = [named(f"report_{number}", f"Print ledger {number}.") for number in range(300)]
WEATHER = named("sky.weather", "Return the forecast.")  # Most providers get it under an alias.


def searches(*queries, **fields):
    return calls(*(("tool_search", {"query": query}) for query in queries), **fields)


def offers(model):
    return [[offered.name for offered in request.tools if isinstance(offered, BaseTool)] for request in model.requests]


def searching_agent(model, tools, *before, after=(), checkpointer=None, **settings):
    middleware = [*before, mw.ToolSearchMiddleware(**settings), *after]
    return create_agent(model, tools, middleware=middleware, checkpointer=checkpointer or InMemorySaver())


def summarizer():
    return mw.SummarizationMiddleware(ScriptedModel(["Summary."] * 9), trigger=("messages", 5), keep=("messages", 2))


def without(name):
    @mw.wrap_model_call
    def permissions(request, handler):
        return handler(request.override(tools=[tool for tool in request.tools if tool.name != name]))

    return permissions


# On the wires


def two_searches(name, run, stream=False):
    pay, paid = payer()
    replies = [searches("pay", reasoning="Look."), pays(5), searches("forecast", "pay", reasoning="Again.")]
    with FakeProvider([*replies, calls((WEATHER.name, {})), "Done."]) as server:
        agent = searching_agent(server.model(name), [*FILLER, WEATHER, pay])
        run.stream(agent) if stream else run(agent)
    assert paid == [5]
    assert [request.violations for request in server.requests] == [[]] * 5
    return [request.body for request in server.requests]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("name", EVERY_MODEL)
def test_every_wire_finds_and_calls_tools(run, name, stream):
    bodies = two_searches(name, run, stream)
    assert "forecast" not in str(bodies[:3])
    assert "sky.weather ran." in str(bodies[-1])
    assert "ledger" not in str(bodies)


def test_openai_requests_only_grow(run):
    bodies = two_searches(GPT, run)
    for earlier, later in itertools.pairwise(bodies):
        assert later["tools"] == earlier["tools"]
        assert later["input"][: len(earlier["input"])] == earlier["input"]
    assert [item["type"] for item in bodies[3]["input"][-3:]] == [*["function_call_output"] * 2, "additional_tools"]


def test_anthropic_requests_gain_only_deferred_tools(run):
    bodies = two_searches(CLAUDE, run)
    for earlier, later in itertools.pairwise(bodies):
        assert later["tools"][: len(earlier["tools"])] == earlier["tools"]
        assert later["messages"][: len(earlier["messages"])] == earlier["messages"]
    assert [tool.get("defer_loading") for tool in bodies[0]["tools"]] == [None, True]
    assert [tool.get("defer_loading") for tool in bodies[-1]["tools"]] == [None, True, True, True]
    assert bodies[1]["messages"][-1]["content"][0]["content"] == [{"type": "tool_reference", "tool_name": "pay"}]


def test_other_wires_add_tools_at_the_end(run):
    for earlier, later in itertools.pairwise(two_searches("openai-chat:gpt-4.1", run)):
        assert later["tools"][: len(earlier["tools"])] == earlier["tools"]


def test_the_name_that_xai_reserves_is_not_sent(run):
    assert two_searches("xai:grok-4.7", run)[0]["tools"][0]["function"]["name"] != "tool_search"


@pytest.mark.parametrize(("first", "second"), list(itertools.permutations([*DEFERRING, MODELS["gemini"]], 2)))
def test_a_thread_moves_between_providers(first, second, run):
    pay, paid = payer()
    saver = InMemorySaver()
    with FakeProvider([searches("pay"), pays(1), "Done.", pays(2), "Done."]) as server:
        for name in (first, second):
            run(searching_agent(server.model(name), [pay, WEATHER], checkpointer=saver))
    assert paid == [1, 2]


@pytest.mark.parametrize("name", DEFERRING)
def test_a_found_tool_outlives_its_summarized_result(name, run):
    pay, paid = payer()
    with FakeProvider([searches("pay"), pays(1), pays(2), searches("pay"), pays(3), "Done."]) as server:
        run(searching_agent(server.model(name), [pay, WEATHER], summarizer()))
    assert paid == [1, 2, 3]
    for request in server.requests[2:]:
        assert [tool["name"] for tool in request.body["tools"] if "defer_loading" not in tool] == ["tool_search", "pay"]


@pytest.mark.parametrize("name", DEFERRING)
def test_a_found_tool_may_be_gone_after_a_deploy(name, run):
    pay, _ = payer()
    saver = InMemorySaver()
    with FakeProvider([searches("pay"), pays(1), "Done.", "Hello."]) as server:
        run(searching_agent(server.model(name), [pay, WEATHER], checkpointer=saver))
        assert last(run(searching_agent(server.model(name), [WEATHER], checkpointer=saver))) == "Hello."


@pytest.mark.parametrize(
    "refusal",
    [
        "tools.1.custom.defer_loading: Extra inputs are not permitted",
        "messages.2.content.0.tool_result.content.0: Input tag 'tool_reference' found using 'type' does not match",
    ],
)
def test_a_gateway_that_refuses_deferred_tools_gets_plain_ones(refusal, run):
    pay, paid = payer()
    with FakeProvider([searches("pay"), HttpError(400, refusal), pays(1), "Done."]) as server:
        run(searching_agent(server.model(CLAUDE), [pay]))
    assert paid == [1]
    assert "defer_loading" not in str([request.body for request in server.requests[2:]])


# In a thread


@pytest.mark.parametrize("name", [*DEFERRING, MODELS["mistral"]])
def test_a_found_tool_waits_for_approval_across_a_restart(name, run, tmp_path):
    pay, paid = payer()

    def in_a_new_worker(given):
        with SqliteSaver(tmp_path / "threads.db") as saver:
            gate = mw.HumanInTheLoopMiddleware({"pay": True})
            return run(searching_agent(server.model(name), [*FILLER, pay], after=[gate], checkpointer=saver), given)

    with FakeProvider([searches("pay"), pays(5), "Done.", pays(6)]) as server:
        assert in_a_new_worker("Pay.")["__interrupt__"]
        assert paid == []
        assert last(in_a_new_worker(approve())) == "Done."
        assert in_a_new_worker("Again.")["__interrupt__"]
    assert paid == [5]


def test_a_search_that_was_paused_searches_the_same_tools_after_a_restart(run):
    pay, _ = payer()
    saver = InMemorySaver()
    model = ScriptedModel([searches("pay forecast"), "Done."])
    for given in ("Hi", approve()):
        gate = mw.HumanInTheLoopMiddleware({"tool_search": True})
        state = run(searching_agent(model, [pay, WEATHER], gate, without("pay"), checkpointer=saver), given)
    assert results(state)[0].text == "You can now call these tools:\n- sky.weather: Return the forecast."
    assert offers(model) == [["tool_search"], ["tool_search", "sky.weather"]]


def test_a_tool_that_was_not_found_does_not_run(run):
    pay, paid = payer()
    model = ScriptedModel([calls(("tool_search", {"query": "pay"}), ("pay", {"amount": 1})), pays(2), "Done."])
    state = run(searching_agent(model, [pay]))
    assert paid == [2]
    assert [result.status for result in results(state)] == ["success", "error", "success"]


def test_threads_do_not_share_what_they_found(run):
    model = ScriptedModel([searches("forecast"), "Done.", "Hello."])
    agent = searching_agent(model, [WEATHER])
    run(agent)
    run(agent, config={"configurable": {"thread_id": "other"}})
    assert offers(model)[-1] == ["tool_search"]


def test_the_tools_used_longest_ago_are_hidden_again(run):
    replies = [searches("report_1"), searches("report_2"), calls(("report_1", {})), searches("report_3")]
    model = ScriptedModel([*replies, searches("report_2"), "Done."])
    run(searching_agent(model, FILLER, max_results=1, max_loaded=2))
    assert [names[1:] for names in offers(model)[-3:]] == [
        ["report_1", "report_2"],
        ["report_1", "report_3"],
        ["report_3", "report_2"],
    ]


def test_a_tool_that_an_outer_wrapper_adds_can_be_found(run):
    @mw.wrap_model_call
    def add_weather(request, handler):
        return handler(request.override(tools=[*request.tools, WEATHER]))

    model = ScriptedModel([searches("forecast"), calls((WEATHER.name, {})), "Done."])
    assert results(run(searching_agent(model, [], add_weather)))[-1].text == "sky.weather ran."


def test_what_is_never_hidden(run):
    @mw.wrap_model_call
    def force(request, handler):
        return handler(request.override(tool_choice="report_1"))

    tools = [*FILLER[:3], named("bash"), {"type": "bash_20250124", "name": "bash"}]
    model = ScriptedModel(["Done."] * 3)
    run(searching_agent(model, tools, force, always_include=["report_0"]))
    run(searching_agent(model, FILLER[:3], searchable_tools=["report_1"]))
    run(searching_agent(model, FILLER[:1], always_include=FILLER[:1]))
    assert offers(model) == [
        ["report_0", "bash", "tool_search", "report_1"],
        ["report_0", "report_2", "tool_search"],
        ["report_0"],
    ]


def test_a_retriever_of_ones_own_and_concurrent_searches(run):
    async def retriever(query, tools):
        await asyncio.sleep(0.02 if query == "report_2" else 0)
        return ["invented", query, query]

    model = ScriptedModel([searches("report_2", "report_1", "nothing"), "Done."])
    state = run(searching_agent(model, FILLER, retriever=retriever))
    assert offers(model)[-1] == ["tool_search", "report_2", "report_1"]
    assert results(state)[-1].text.startswith("No tool matches.")


def test_a_sub_agent_can_search(run):
    pay, paid = payer()
    inner = create_agent(
        ScriptedModel([searches("pay"), pays(1), "Paid."]), [pay], middleware=[mw.ToolSearchMiddleware()]
    )

    @tool
    def delegate() -> str:
        """Ask the cashier."""
        return last(inner.invoke({"messages": "Pay."}))

    run(searching_agent(ScriptedModel([searches("cashier"), calls(("delegate", {})), AIMessage("Done.")]), [delegate]))
    assert paid == [1]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"always_include": ["typo"]}, "typo"),
        ({"searchable_tools": ["typo"]}, "typo"),
        ({"searchable_tools": "report_1"}, "is a list"),
        ({"max_results": 0}, "max_results"),
        ({"max_loaded": 2}, "max_loaded"),
        ({"retriever": "bm25"}, "retriever"),
        ({"search_tool_name": ""}, "search_tool_name"),
        ({"search_tool_name": "report_1"}, "report_1"),
    ],
)
def test_a_bad_setting_is_refused(settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        searching_agent(ScriptedModel([]), FILLER[:2], **settings)


# The default retriever


@tool
def send_message(channel: str) -> str:
    """Post a note.

    Args:
        channel: A Slack room.
    """
    return ""


CATALOGUE = [
    named("get", "Read a key."),
    named("get_invoice", "Read a bill, and any refund of it."),
    named("refundPayment", "Give money back."),
    named("listPRs", "List a GitHub repository's pull requests."),
    named("tianqi", "查询天气预报"),
    named("cafe", "Réserver une table."),
    send_message,
]


@pytest.mark.parametrize(
    ("query", "best"),
    [
        ("refunding payments", "refundPayment"),
        ("refund", "refundPayment"),
        ("get", "get"),
        ("get an invoice", "get_invoice"),
        ("read a key with get_invoice", "get_invoice"),
        ("github", "listPRs"),
        ("slack", "send_message"),
        ("今天的天气", "tianqi"),
        ("RESERVER", "cafe"),
        ('NOT "slack* OR (\0\ud800', "send_message"),
        ("the tool for a", None),
        ("", None),
        ("zebra " * 100_000, None),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_keywords_find_the_best_tool_first(query, best):
    found = search_by_keywords(query, CATALOGUE)
    assert (found[0].name if found else None) == best
