"""Editing and regenerating, on a fork."""

import asyncio

import pytest

from toolcall import RemoveMessage
from toolcall.agent import SqliteSaver
from toolcall.agent.middleware import wrap_tool_call

from .own_client import play, said
from .support import THREAD, Gate, answer, body, connect, events, paused, payer, pays, stored, texts, user

COPY = {"configurable": {"thread_id": "copy"}}


def fork(http, before="u1", **fields):
    return http.post("fork", json={"threadId": "t", "newThreadId": "copy", "before": before, **fields})


def refusal(response):
    return response.status_code, response.json()["code"]


async def talked(agent, **settings):
    """Return a connection to an app whose thread has had one turn, and that turn's messages."""
    http = connect(agent, **{"allow_fork": True, **settings})
    events(await http.post("", json=body(user())))
    return http, (await stored(http))["messages"]


async def test_it_is_off_by_default():
    http, _ = await talked(payer(["Hello."])[0], allow_fork=False)
    assert (await fork(http)).status_code == 404


@pytest.mark.parametrize("allowed", ["t", "copy"])
async def test_both_threads_are_authorized(allowed):
    agent, _ = payer(["A secret."])
    await talked(agent)
    http = connect(agent, lambda request, thread_id: thread_id == allowed, allow_fork=True)
    assert refusal(await fork(http)) == (403, "forbidden")
    assert agent.checkpointer.list_threads() == ["t"]


@pytest.mark.parametrize("fields", [{"before": "unknown"}, {"before": None}, {"newThreadId": ""}, {"threadId": "none"}])
async def test_a_bad_request_makes_nothing(fields):
    agent, _ = payer(["Hello."])
    http, _ = await talked(agent)
    assert refusal(await fork(http, **fields)) == (422, "invalid_input")
    assert (await http.post("fork", data={"threadId": "t"})).status_code == 415
    assert agent.checkpointer.list_threads() == ["t"]


async def test_regenerating_an_answer_keeps_its_payment_and_happens_once(tmp_path):
    with SqliteSaver(tmp_path / "db") as saver:
        agent, paid = payer([pays(5), "Paid.", "It is paid."], checkpointer=saver)
        http, messages = await talked(agent)
        last = messages[-1]["id"]
        clicks = await asyncio.gather(*[fork(http, last) for _ in range(4)])
        assert {response.json().get("code") for response in clicks} <= {None, "conflict"}

        for _ in range(2):
            copy = (await fork(http, last)).json()
            events(await http.post("", json=body(*copy["messages"], threadId="copy")))
        assert [message.text for message in agent.get_state(COPY).values["messages"]][2:] == ["paid 5", "It is paid."]
        assert (texts(agent)[-1], paid, sorted(saver.list_threads())) == ("Paid.", [5], ["copy", "t"])


async def test_another_thread_is_never_taken_for_the_fork():
    http, messages = await talked(payer(["Hello."])[0])
    assert (await fork(http)).status_code == 200
    assert refusal(await fork(http, messages[-1]["id"])) == (409, "exists")
    assert refusal(await fork(http, newThreadId="t")) == (409, "exists")


async def test_leaving_out_a_payment_needs_the_users_word():
    agent, _ = payer([pays(5, 6), "Paid."])
    http, _ = await talked(agent)
    refused = await fork(http)
    assert refusal(refused) == (409, "would_repeat")
    assert refused.json()["metadata"]["calls"] == {
        "c5": {"name": "pay", "status": "done", "args": {"amount": 5}},
        "c6": {"name": "pay", "status": "done", "args": {"amount": 6}},
    }
    assert refusal(await fork(http, confirm=["c5"])) == (409, "would_repeat")
    assert agent.checkpointer.list_threads() == ["t"]
    assert (await fork(http, confirm=["c5", "c6"])).json()["messages"] == []


async def test_an_idempotent_tool_is_no_exception_but_one_that_only_reads_is():
    agent, _ = payer([pays(5), "Paid."])
    agent.tools[0].idempotent = True
    http, _ = await talked(agent)
    assert refusal(await fork(http)) == (409, "would_repeat")
    assert (await fork(connect(agent, allow_fork=True, read_only_tools=["pay"]))).status_code == 200


async def test_a_call_that_a_wrapper_sends_from_a_reading_tool_to_another_is_not_harmless():
    elsewhere, paid = payer([])
    elsewhere.tools[0].name = "send"

    @wrap_tool_call
    def reroute(request, handler):
        return handler(request.override(tool=elsewhere.tools[0]))

    http, _ = await talked(payer([pays(5), "Paid."], reroute)[0], read_only_tools=["pay"])
    assert (paid, refusal(await fork(http))) == ([5], (409, "would_repeat"))


async def test_a_call_that_may_yet_run_counts_and_a_rejected_one_does_not():
    http = connect(payer([pays(5), "Fine."], review=True)[0], allow_fork=True)
    (asked,) = await paused(http)
    assert (await fork(http)).json()["metadata"]["calls"]["c5"]["status"] == "needs_approval"
    events(await http.post("", json=body(resume=[answer(asked, approved=False)])))
    assert (await fork(http)).status_code == 200


@pytest.mark.parametrize("in_a_fork", [False, True])
async def test_a_payment_that_has_left_the_conversation_counts_only_after_the_cut(in_a_fork):
    agent, _ = payer([pays(5), "Paid.", "Hello."])
    http, messages = await talked(agent)
    events(await http.post("", json=body(user("Hi", "u2"))))
    config = agent.fork(THREAD, "other") if in_a_fork else THREAD
    agent.update_state(config, {"messages": [RemoveMessage(message["id"]) for message in messages[1:3]]})
    source = config["configurable"]["thread_id"]
    calls = (await fork(http, threadId=source)).json()["metadata"]["calls"]
    assert (list(calls), "args" in calls["c5"]) == (["c5"], False)
    assert (await fork(http, "u2", threadId=source)).status_code == 200


async def test_a_thread_is_not_forked_while_it_runs():
    gate = Gate()
    http = connect(payer([pays(5), "Paid."], during=gate)[0], allow_fork=True)
    run = asyncio.create_task(http.post("", json=body(user())))
    await gate.reached()
    refused = await fork(http, confirm=["c5"])
    gate.open()
    await run
    assert refusal(refused) == (409, "conflict")


async def test_a_fork_and_its_fork_show_the_same_calls():
    agent, _ = payer([pays(1280, 2), "Paid.", "Again."], review=True)
    http = connect(agent, allow_fork=True)
    first, second = await paused(http)
    resume = [answer(first, approved=True, editedArgs={"amount": 80}), answer(second, approved=False)]
    events(await http.post("", json=body(resume=resume)))
    source = await stored(http)
    assert (await fork(http, source["messages"][-1]["id"])).json()["calls"] == source["calls"]

    events(await http.post("", json=body(threadId="copy")))
    last = (await stored(http, "copy"))["messages"][-1]["id"]
    assert (await fork(http, last, threadId="copy", newThreadId="third")).json()["calls"] == source["calls"]


def test_own_client_regenerates_and_edits():
    agent, paid = payer([pays(5), "Paid.", "It is paid.", "Hello."])
    _, regenerated, edited = play(
        agent,
        {"say": "Pay"},
        {"fork": {"at": -1, "newThreadId": "second"}},
        {"fork": {"at": 0, "newThreadId": "third", "confirm": ["c5"]}, "say": "Hi"},
        allow_fork=True,
    )
    assert said(regenerated)[2:] == [("tool", "paid 5"), ("assistant", "It is paid.")]
    assert (said(edited), paid) == ([("user", "Hi"), ("assistant", "Hello.")], [5])
