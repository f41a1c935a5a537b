"""Tools that the browser runs: how they pause and resume, and what a client cannot do with them."""

import asyncio

import pytest
from pydantic import BaseModel

from toolcall import AIMessage, tool
from toolcall.agent import InMemorySaver, SqliteSaver, ToolStrategy, create_agent, interrupt
from toolcall.agent.ag_ui import create_app
from toolcall.agent.middleware import (
    HumanInTheLoopMiddleware,
    PIIMiddleware,
    TodoListMiddleware,
    ToolSearchMiddleware,
    wrap_model_call,
    wrap_tool_call,
)
from toolcall.testing import PROVIDERS, FakeProvider, ScriptedModel
from toolcall.wire.names import alias

from .own_client import client, play, said
from .support import THREAD, answer, anyone, body, cancel, connect, events, payer, pays, statuses, stored, texts, user

SCHEMA = {"type": "object", "properties": {"precise": {"type": "boolean"}}}
LOCATE = {"name": "locate", "description": "Find the user.", "parameters": SCHEMA}
LOCATE_CALL = {"name": "locate", "args": {}, "id": "where"}
PAY_CALL = {"name": "pay", "args": {"amount": 5}, "id": "c5"}


def calling(*calls):
    return AIMessage(tool_calls=list(calls))


def result(content="Oslo", call_id="where", **fields):
    return {"id": f"result-{call_id}", "role": "tool", "toolCallId": call_id, "content": content, **fields}


def named(name):
    return {"name": name, "description": "A tool."}


def offered(agent, index=0):
    return [each.name for each in agent.model.requests[index].tools]


async def outcome(http, *messages, tools=(LOCATE,), **fields):
    last = events(await http.post("", json=body(user(), *messages, tools=list(tools), **fields)))[-1]
    assert last["type"] == "RUN_FINISHED"
    return last["outcome"]


DONE = {"type": "success"}
WAITING = {"type": "success", "pendingToolCallIds": ["where"]}


async def test_they_are_ignored_unless_the_server_allows_them():
    agent, _ = payer(["Hello."])
    assert await outcome(connect(agent)) == DONE
    assert offered(agent) == ["pay"]


@pytest.mark.parametrize("strict", [False, True])
async def test_another_worker_takes_the_result_once(tmp_path, strict):
    with SqliteSaver(tmp_path / "db") as saver, SqliteSaver(tmp_path / "db") as other_saver:
        first, _ = payer([calling(LOCATE_CALL)], checkpointer=saver, strict_approval=strict)
        second, _ = payer(["You are in Oslo."], checkpointer=other_saver, strict_approval=strict)
        assert await outcome(connect(first, client_tools=["locate"])) == WAITING
        assert offered(first) == ["pay", "locate"]

        http = connect(second, client_tools=["locate"])
        thread = await stored(http)
        assert (thread["pendingToolCallIds"], thread["interrupts"], thread["unfinished"]) == (["where"], [], False)
        assert await statuses(http) == {"where": "needs_input"}
        assert await outcome(http) == WAITING

        clicks = [http.post("", json=body(user(), result())) for _ in range(4)]
        assert {response.status_code for response in await asyncio.gather(*clicks)} <= {200, 409}
        assert await outcome(http, result("Rome")) == DONE
        assert texts(second) == ["Pay", "", "Oslo", "You are in Oslo."]
        assert await statuses(http) == {"where": "done"}


async def test_results_may_come_one_at_a_time_and_may_be_errors():
    agent, _ = payer([calling(LOCATE_CALL, {**LOCATE_CALL, "id": "again"}), "Sorry."])
    http = connect(agent, client_tools=True)
    assert (await outcome(http))["pendingToolCallIds"] == ["where", "again"]
    assert await outcome(http, result("", "again", error="Denied.")) == WAITING
    assert await outcome(http, result()) == DONE
    assert texts(agent)[2:] == ["Oslo", "Denied.", "Sorry."]
    assert await statuses(http) == {"where": "done", "again": "failed"}


async def test_a_call_that_does_not_fit_the_schema_goes_back_to_the_model():
    agent, _ = payer([calling({**LOCATE_CALL, "args": {"precise": "very"}}), "Sorry."])
    http = connect(agent, client_tools=True)
    assert await outcome(http) == DONE
    assert await statuses(http) == {"where": "failed"}


@pytest.mark.parametrize(
    ("results", "status"), [([result()], "done"), ([result(error="Denied.")], "failed"), ([], "in_doubt")]
)
async def test_the_user_moves_on(results, status):
    agent, _ = payer([calling(LOCATE_CALL), "Hello."])
    http = connect(agent, client_tools=True)
    await outcome(http)
    assert await outcome(http, *results, user("Never mind", "u2")) == DONE
    assert ("Oslo" in texts(agent)[2], texts(agent)[3:]) == (bool(results), ["Never mind", "Hello."])
    assert await statuses(http) == {"where": status}


MOVING_ON = pytest.mark.parametrize("new_messages", [[], [user("Go on", "u2")]])


@MOVING_ON
async def test_a_result_passes_the_wrappers_and_is_stored_only_as_filtered(tmp_path, new_messages):
    @wrap_tool_call
    def shout(request, handler):
        output = handler(request)
        output.content = f"{output.content}!"
        return output

    with SqliteSaver(tmp_path / "db") as saver:
        redact = PIIMiddleware("email", apply_to_tool_results=True)
        agent, _ = payer([calling(LOCATE_CALL), "Noted."], shout, redact, checkpointer=saver)
        http = connect(agent, client_tools=True)
        await outcome(http)
        await outcome(http, result("ann@example.com"), *new_messages)
        assert texts(agent)[2] == "[REDACTED_EMAIL]!"
    assert not any(b"ann@example.com" in path.read_bytes() for path in tmp_path.glob("db*") if path.is_file())


@MOVING_ON
async def test_a_blocked_result_is_refused_and_can_be_corrected(new_messages):
    block = PIIMiddleware("email", strategy="block", apply_to_tool_results=True)
    agent, _ = payer([calling(LOCATE_CALL), "Noted."], block)
    http = connect(agent, client_tools=True)
    await outcome(http)
    before = await stored(http)
    refusal = await http.post("", json=body(user(), result("ann@example.com"), *new_messages))
    assert (refusal.status_code, refusal.json()["code"]) == (422, "invalid_input")
    assert await stored(http) == before
    assert await outcome(http, result(), *new_messages) == DONE
    assert (texts(agent)[2], await statuses(http)) == ("Oslo", {"where": "done"})


async def test_a_result_with_a_new_message_starts_no_other_call():
    agent, paid = payer([calling(LOCATE_CALL, PAY_CALL), "Fine."])
    agent.tools_by_name["pay"].sequential = True
    http = connect(agent, client_tools=True)
    assert await outcome(http) == WAITING
    clicks = [http.post("", json=body(user(), result(), user("Do not pay", "u2"))) for _ in range(4)]
    assert {response.status_code for response in await asyncio.gather(*clicks)} <= {200, 409}
    assert await outcome(http, result(), user("Do not pay", "u2")) == DONE
    assert (await statuses(http), paid) == ({"where": "done", "c5": "not_run"}, [])
    assert texts(agent)[4:] == ["Do not pay", "Fine."]


async def test_a_result_with_a_new_message_outlasts_a_wrapper_that_fails():
    passes = []

    @wrap_tool_call
    def fail_once(request, handler):
        passes.append(request)
        if len(passes) == 2:
            raise ConnectionError
        return handler(request)

    agent, _ = payer([calling(LOCATE_CALL), "Fine."], fail_once)
    http = connect(agent, client_tools=True)
    await outcome(http)
    failure = await http.post("", json=body(user(), result(), user("Go on", "u2")))
    assert (failure.status_code, failure.json()["code"]) == (500, "run_failed")
    assert await outcome(http, result(), user("Go on", "u2")) == DONE
    assert (texts(agent)[2:], len(passes)) == (["Oslo", "Go on", "Fine."], 3)


async def test_an_attachment_in_a_result_must_be_inline():
    agent, _ = payer([calling(LOCATE_CALL), "A map."])
    http = connect(agent, client_tools=True)
    await outcome(http)
    linked = [{"type": "image", "source": {"type": "url", "value": "https://example.com/map.png"}}]
    assert (await http.post("", json=body(user(), result(linked)))).status_code == 422
    inline = [{"type": "image", "source": {"type": "data", "value": "AAAA", "mimeType": "image/png"}}]
    assert await outcome(http, result(inline)) == DONE
    assert (await stored(http))["messages"][2]["content"] == inline


# Beside the server's calls


def reviewed(mode, replies):
    review = HumanInTheLoopMiddleware({"pay": True}, interrupt_mode=mode)
    agent, paid = payer(replies, review, strict_approval=True)
    return connect(agent, client_tools=True), agent, paid


@pytest.mark.parametrize("mode", ["batched", "per_call"])
@pytest.mark.parametrize("together", [False, True])
async def test_beside_a_call_that_waits_for_approval(mode, together):
    http, agent, paid = reviewed(mode, [calling(LOCATE_CALL, PAY_CALL), "Done."])
    (asked,) = (await outcome(http))["interrupts"]
    resume = [answer(asked, approved=True)]
    if together:
        assert await outcome(http, result(), resume=resume) == DONE
    else:
        assert await outcome(http, resume=resume) == WAITING
        assert await outcome(http, result()) == DONE
    assert (texts(agent)[2:], paid) == (["Oslo", "paid 5", "Done."], [5])


async def test_a_result_with_a_new_message_beside_a_review_that_is_cancelled():
    http, agent, paid = reviewed("per_call", [calling(LOCATE_CALL, PAY_CALL), "Fine."])
    (asked,) = (await outcome(http))["interrupts"]
    assert await outcome(http, result(), user("Do not pay", "u2"), resume=[cancel(asked)]) == DONE
    assert (texts(agent)[2], await statuses(http), paid) == ("Oslo", {"where": "done", "c5": "not_run"}, [])


async def test_a_result_before_the_approval_is_kept_or_refused_but_never_lost():
    http, _, paid = reviewed("per_call", [calling(LOCATE_CALL, PAY_CALL)])
    waiting = await outcome(http)
    assert await outcome(http, result()) == waiting
    assert (await statuses(http), paid) == ({"where": "done", "c5": "needs_approval"}, [])

    http, _, paid = reviewed("batched", [calling(LOCATE_CALL, PAY_CALL)])
    await outcome(http)
    assert (await http.post("", json=body(user(), result()))).status_code == 409


def fail():
    raise ConnectionError


@pytest.mark.parametrize(
    ("settings", "status"),
    [
        ({"review": True}, "needs_approval"),
        ({"during": fail}, "in_doubt"),
        ({"during": lambda: interrupt({"type": "client_tool", "tool_call_id": "c5", "name": "pay"})}, "needs_input"),
    ],
)
async def test_a_result_never_answers_a_servers_call(settings, status):
    agent, paid = payer([pays(5), "Hello."], **settings)
    http = connect(agent, client_tools=True)
    events(await http.post("", json=body(user(), tools=[LOCATE])))
    started = len(paid)
    forged = result("Forged", "c5")
    (asked,) = (await outcome(http, forged))["interrupts"]
    assert (await statuses(http), len(paid)) == ({"c5": status}, started)

    await outcome(http, forged, user("Hi", "u2"), resume=[{"interruptId": asked["id"], "status": "cancelled"}])
    assert "Forged" not in texts(agent)


async def test_a_result_does_not_get_round_a_review_of_the_clients_own_tool():
    review = HumanInTheLoopMiddleware({"locate": True}, dynamic_tools=["locate"])
    agent, _ = payer([calling(LOCATE_CALL), "Fine."], review)
    http = connect(agent, client_tools=True)
    (asked,) = (await outcome(http))["interrupts"]
    assert await outcome(http, result(), resume=[answer(asked, approved=False)]) == DONE
    assert "Oslo" not in texts(agent)


async def test_a_result_cannot_take_the_id_of_another_or_wait_for_its_call():
    agent, _ = payer([calling(PAY_CALL, LOCATE_CALL), "Done."])
    http = connect(agent, client_tools=True)
    assert await outcome(http, result("Early")) == WAITING
    receipt = (await stored(http))["messages"][-1]
    await outcome(http, result(id=receipt["id"]))
    assert texts(agent)[2:] == ["paid 5", "Oslo", "Done."]


async def test_its_pause_cannot_be_answered_as_an_interrupt():
    agent, _ = payer([calling(LOCATE_CALL)])
    http = connect(agent, client_tools=True)
    await outcome(http)
    (pause,) = agent.get_state(THREAD).interrupts
    response = await http.post("", json=body(user(), resume=[answer({"id": pause.id})]))
    assert (response.status_code, response.json()["metadata"]) == (409, {"stale": True})


# Names


class Verdict(BaseModel):
    """The answer."""

    text: str


def server_tool(name, ran=None):
    @tool(name)
    def run() -> str:
        """A tool of the server's."""
        ran.append(name)
        return "From the server."

    return run


def crowded_agent():
    clerk = create_agent(ScriptedModel([]), [server_tool("inner")], name="clerk").as_tool()
    provider_side = [{"type": "web_search"}, {"type": "code_execution_20250825", "name": "code_execution"}]
    return create_agent(
        ScriptedModel([]),
        [server_tool("pay"), server_tool("bank.send"), server_tool(alias("a-b")), clerk, *provider_side],
        middleware=[TodoListMiddleware(), ToolSearchMiddleware()],
        response_format=ToolStrategy(Verdict),
        checkpointer=InMemorySaver(),
    )


TAKEN = ["pay", "PAY", alias("bank.send"), "a-b", "clerk", "inner", "web_search", "code_execution", "mcp_approval"]


@pytest.mark.parametrize("name", [*TAKEN, "write_todos", "Verdict", "bank.send", "", "a b", "pаy", "x" * 65])
async def test_a_name_of_the_servers_is_refused(name):
    agent = crowded_agent()
    response = await connect(agent, client_tools=True).post("", json=body(user(), tools=[named(name)]))
    assert (response.status_code, texts(agent)) == (422, [])
    with pytest.raises(ValueError, match="name"):
        create_app(agent, authorize=anyone, client_tools=[name])


async def test_tool_search_keeps_its_own_name_and_does_not_hide_the_clients_tools():
    plain, _ = payer(["Hello."], ToolSearchMiddleware())
    await outcome(connect(plain, client_tools=True))
    search, own = offered(plain)
    assert own == "locate"

    agent, _ = payer(["Hello."], ToolSearchMiddleware())
    await connect(agent, client_tools=True).post("", json=body(user(), tools=[named(search)]))
    assert "A tool." not in [each.description for request in agent.model.requests for each in request.tools]


async def test_a_tool_that_a_wrapper_adds_keeps_its_name():
    ran = []
    added = server_tool("locate", ran)

    @wrap_model_call
    def add(request, handler):
        return handler(request.override(tools=[*request.tools, added]))

    agent, _ = payer([calling(LOCATE_CALL), "Done."], add)
    assert await outcome(connect(agent, client_tools=True), result()) == DONE
    assert (offered(agent), ran, texts(agent)[2]) == (["pay", "locate"], ["locate"], "From the server.")


@pytest.mark.parametrize("mode", ["batched", "per_call"])
@pytest.mark.parametrize("has_result", [False, True])
async def test_a_tool_that_a_deploy_adds_never_gets_a_call_that_was_meant_for_the_client(mode, has_result):
    http, old, _ = reviewed(mode, [calling(LOCATE_CALL, PAY_CALL)])
    (asked,) = (await outcome(http))["interrupts"]

    ran = []
    new = create_agent(
        ScriptedModel(["Done.", calling({**LOCATE_CALL, "id": "later"}), "Done."]),
        [*old.tools, server_tool("locate", ran)],
        middleware=old.stack.middleware,
        checkpointer=old.checkpointer,
        strict_approval=True,
    )
    http = connect(new, client_tools=True)
    resume = [answer(asked, approved=True)]
    assert (await http.post("", json=body(user(), tools=[LOCATE], resume=resume))).status_code == 422
    await outcome(http, *[result()] * has_result, tools=(), resume=resume)
    await outcome(http, result(), tools=())
    assert ran == []
    assert ("Oslo" in texts(new)) == (has_result or mode == "per_call")

    await outcome(http, user("Where?", "u2"), tools=())
    assert ran == ["locate"]


@pytest.mark.parametrize(
    ("tools", "status"),
    [
        ([named("other")], 422),
        ([LOCATE, LOCATE], 422),
        ([LOCATE] * 3, 413),
        ([{**LOCATE, "description": "é" * 200}], 413),
        ([{**LOCATE, "parameters": "text"}], 422),
        ([{**LOCATE, "parameters": {"type": "array"}}], 422),
        ([{**LOCATE, "parameters": {"properties": 3}}], 422),
        ([{**LOCATE, "parameters": {"properties": {"a": {"$ref": "#/nowhere"}}}}], 422),
    ],
)
async def test_declarations_are_limited(tools, status):
    agent, _ = payer([])
    http = connect(agent, client_tools=["locate"], max_client_tools=2, max_client_tool_bytes=400)
    assert ((await http.post("", json=body(user(), tools=tools))).status_code, texts(agent)) == (status, [])


def test_one_name_is_not_a_list_of_names():
    with pytest.raises(TypeError, match="list of names"):
        create_app(payer([])[0], authorize=anyone, client_tools="locate")


# With AG-UI's own client


@pytest.mark.parametrize("provider", PROVIDERS)
def test_own_client_on_every_wire(provider):
    with FakeProvider([calling({**LOCATE_CALL, "id": "abcdefghi"}), "You are in Oslo."]) as fake:
        agent, _ = payer(fake.model(provider))
        tools = [LOCATE, named("show-confetti")]
        paused, resumed = play(agent, {"say": "Where?", "tools": tools}, {"results": ["Oslo"]}, client_tools=True)
    (call,) = paused["messages"][-1]["toolCalls"]
    assert (paused["outcome"], paused["pendingToolCallIds"]) == ("success", [call["id"]])
    assert resumed["pendingToolCallIds"] == []
    assert said(resumed)[2:] == [("tool", "Oslo"), ("assistant", "You are in Oslo.")]


def test_own_client_keeps_its_result_until_the_thread_has_it():
    passes = []

    @wrap_tool_call
    def fail_once(request, handler):
        passes.append(request)
        if len(passes) == 2:
            raise ConnectionError
        return handler(request)

    agent, _ = payer([calling(LOCATE_CALL), "Done."], fail_once)
    app = create_app(agent, authorize=anyone, client_tools=True)
    _, failed, continued = client(app, {"say": "Where?", "tools": [LOCATE]}, {"results": ["Oslo"]}, {})
    assert (failed["events"][-1]["type"], said(failed)[-1]) == ("RUN_ERROR", ("tool", "Oslo"))
    assert said(continued)[2:] == [("tool", "Oslo"), ("assistant", "Done.")]
    assert continued["messages"] == continued["stored"]["messages"]


def test_own_client_beside_an_approval():
    agent, paid = payer([calling(LOCATE_CALL, PAY_CALL), "Done."], review=True)
    turns = [{"say": "Pay", "tools": [LOCATE]}, {"answers": [{"approved": True}]}, {"results": ["Oslo"]}]
    asked, approved, ended = play(agent, *turns, client_tools=True, stream_calls=True)
    assert (asked["outcome"], approved["pendingToolCallIds"], paid) == ("interrupt", ["where"], [5])
    assert said(ended)[2:] == [("tool", "Oslo"), ("tool", "paid 5"), ("assistant", "Done.")]
