"""AG-UI's own JavaScript client, against the running app."""

import json
import random

import pytest
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from toolcall import AIMessage, HumanMessage, ProviderError, RemoveMessage, tool
from toolcall.agent import REMOVE_ALL_MESSAGES, InMemorySaver, create_agent, interrupt
from toolcall.agent.middleware import after_model, before_model, filter_message, wrap_model_call
from toolcall.testing import PROVIDERS, CutStream, FakeProvider, ScriptedModel

from .own_client import client, kinds, play, said
from .support import payer, pays


def test_the_client_does_refuse_a_wrong_stream():
    wrong = [{"type": "RUN_STARTED", "threadId": "t", "runId": "r"}, {"type": "TOOL_CALL_END", "toolCallId": "c"}]
    response = Response("".join(f"data: {json.dumps(event)}\n\n" for event in wrong), media_type="text/event-stream")
    (report,) = client(Starlette(routes=[Route("/", response, methods=["POST"])]), {"say": "Hi"})
    assert "No active tool call" in report["complaints"][-1]


def test_a_run_needs_no_snapshot_but_its_first():
    agent, _ = payer([pays(5, text="Paying now.", reasoning="They want five."), "Paid."])
    (report,) = play(agent, {"say": "Pay"})
    assert kinds(report) == [
        *("RUN_STARTED", "MESSAGES_SNAPSHOT"),
        *("REASONING_START", "REASONING_MESSAGE_START", "REASONING_MESSAGE_CONTENT"),
        *("REASONING_MESSAGE_END", "REASONING_END", "TEXT_MESSAGE_START", "TEXT_MESSAGE_CONTENT"),
        *("TOOL_CALL_START", "TOOL_CALL_ARGS", "TEXT_MESSAGE_END", "TOOL_CALL_END", "TOOL_CALL_RESULT"),
        *("TEXT_MESSAGE_START", "TEXT_MESSAGE_CONTENT", "TEXT_MESSAGE_END", "RUN_FINISHED"),
    ]
    assert said(report) == [
        ("user", "Pay"),
        ("reasoning", "They want five."),
        ("assistant", "Paying now."),
        ("tool", "paid 5"),
        ("assistant", "Paid."),
    ]


@pytest.mark.parametrize("provider", PROVIDERS)
def test_approvals_on_every_wire(provider):
    calls = [{"name": "pay", "args": {"amount": amount}} for amount in (1, 2, 3, 4)]
    with FakeProvider([AIMessage("Four payments.", tool_calls=calls), "Done."]) as fake:
        agent, paid = payer(fake.model(provider), review=True)
        answers = [{"approved": True}, {"approved": True, "editedArgs": {"amount": 20}}, None]
        paused, resumed = play(agent, {"say": "Pay"}, {"answers": [*answers, {"approved": False, "result": "By hand"}]})
    ids = [call["id"] for call in paused["messages"][-1]["toolCalls"]]
    assert [(asked["reason"], asked["toolCallId"]) for asked in paused["interrupts"]] == [("tool_call", i) for i in ids]
    assert kinds(paused)[-2:] == ["MESSAGES_SNAPSHOT", "RUN_FINISHED"]
    assert "TOOL_CALL_START" not in kinds(resumed)
    assert {event["toolCallId"] for event in resumed["events"] if event["type"] == "TOOL_CALL_RESULT"} == set(ids)
    assert sorted(paid) == [1, 20]
    assert ["error" in message for message in resumed["messages"][2:6]] == [False, False, True, False]


@pytest.mark.parametrize("abandoned", [pays(9, text="Wrong."), pays(9, text="Wrong.", reasoning="Hmm, wrong.")])
def test_voided_output_is_closed_and_removed(abandoned):
    @wrap_model_call
    def twice(request, handler):
        response = handler(request)
        if response.reply.text == "Wrong.":
            return handler(request)
        return response

    agent, paid = payer([abandoned, "Right."], twice)
    (report,) = play(agent, {"say": "Pay"})
    assert "TOOL_CALL_END" in kinds(report)
    assert said(report) == [("user", "Pay"), ("assistant", "Right.")]
    assert paid == []


def test_a_stream_that_breaks_in_a_call_is_taken_back_and_can_be_tried_again():
    with FakeProvider([CutStream(pays(123456789, text="Paying.", reasoning="Yes."), after=99), "Sorry."]) as fake:
        agent, paid = payer(fake.model("anthropic", max_retries=0))
        failed, again = play(agent, {"say": "Pay"}, {})
    assert kinds(failed)[-3:] == ["TOOL_CALL_END", "MESSAGES_SNAPSHOT", "RUN_ERROR"]
    assert said(failed) == [("user", "Pay")]
    assert failed["stored"]["unfinished"] is True
    assert said(again) == [("user", "Pay"), ("assistant", "Sorry.")]
    assert paid == []


def test_invalid_calls_and_calls_with_no_id_or_an_old_one():
    cut = {"name": "pay", "args": '{"amount": 1', "id": "cut"}
    wrong = [{"name": "steal", "args": {}}, {"name": "pay", "args": {"amount": "all"}}, *pays(5).tool_calls]
    agent, paid = payer([AIMessage(tool_calls=wrong, invalid_tool_calls=[cut]), pays(5, 6), "Done."])
    (report,) = play(agent, {"say": "Pay"})
    results = {message["toolCallId"]: message for message in report["messages"] if message["role"] == "tool"}
    assert len(results) == 6
    assert sum("error" in result for result in results.values()) == 3
    assert sum(paid) == 16


def test_replies_that_were_not_streamed():
    @filter_message
    def hide(message, runtime):
        if "secret" in message.text:
            return AIMessage("Hidden.", tool_calls=message.tool_calls)
        return None

    @before_model(can_jump_to=["end"])
    def limit(state, runtime):
        if len(state["messages"]) > 1:
            return {"messages": [AIMessage("That is enough.")], "jump_to": "end"}
        return None

    (report,) = play(payer([pays(5, text="A secret.")], hide, limit)[0], {"say": "Pay"})
    deltas = [event["delta"] for event in report["events"] if "delta" in event]
    assert deltas == ["Hidden.", '{"amount":5}', "That is enough."]


def test_a_question_media_and_a_client_that_has_lost_its_history():
    @tool
    def draw() -> list:
        """Draw."""
        image = {"type": "image", "base64": "AAAA", "mime_type": "image/png"}
        return [{"type": "text", "text": interrupt("Which colour?")}, image]

    replies = [AIMessage(tool_calls=[{"name": "draw", "args": {}}], reasoning="Draw."), "Drawn.", "Hello."]
    agent = create_agent(ScriptedModel(replies), [draw], checkpointer=InMemorySaver())
    turns = {"say": "Draw"}, {"fresh": True}, {"answers": ["red"]}, {"fresh": True, "say": "Hi"}
    _, restored, drawn, later = play(agent, *turns)
    assert [(asked["reason"], asked["message"]) for asked in restored["interrupts"]] == [
        ("input_required", "Which colour?")
    ]
    assert drawn["messages"][3]["content"] == [
        {"type": "text", "text": "red"},
        {"type": "image", "source": {"type": "data", "value": "AAAA", "mimeType": "image/png"}},
    ]
    assert said(later)[-3:] == [("assistant", "Drawn."), ("user", "Hi"), ("assistant", "Hello.")]


def test_moving_on_from_an_approval_after_an_error():
    agent, paid = payer([ProviderError("down"), pays(5), "Fine."], review=True)
    *_, last = play(agent, {"say": "Pay"}, {}, {"say": "Never mind", "answers": [None]})
    assert [role for role, _ in said(last)] == ["user", "assistant", "tool", "user", "assistant"]
    assert paid == []


def test_the_client_follows_any_rewriting_of_the_history():
    chance = random.Random(1)

    @after_model
    def rewrite(state, runtime):
        kept = [message for message in state["messages"] if chance.random() < 0.7]
        if chance.random() < 0.4:
            chance.shuffle(kept)
        summary = [HumanMessage("A summary")] * chance.randrange(2)
        return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), *summary, *kept]}

    replies = [AIMessage(f"Reply {n}", reasoning=chance.choice(["", f"Thought {n}"])) for n in range(40)]
    play(payer(replies, rewrite)[0], *({"say": f"Turn {n}"} for n in range(40)))
