"""A run as events, with no server."""

import asyncio
import subprocess
import sys
from dataclasses import dataclass

import pytest
from ag_ui.core import ResumeEntry
from ag_ui.encoder import EventEncoder

from toolcall import AIMessage, ProviderError, SystemMessage, ToolMessage
from toolcall.agent import ToolStrategy
from toolcall.agent.ag_ui import astream_events, resume_command, stream_events
from toolcall.agent.middleware import filter_message, wrap_tool_call

from .support import THREAD, payer, pays


@pytest.fixture(params=["sync", "async"])
def run(request):
    async def collect(*args, **options):
        return [event async for event in astream_events(*args, **options)]

    if request.param == "sync":
        return lambda *args, **options: list(stream_events(*args, **options))
    return lambda *args, **options: asyncio.run(collect(*args, **options))


def wire(events):
    return "".join(map(EventEncoder().encode, events))


def leak():
    raise OSError("/srv/cards.db refused 4111")


def test_a_pause_and_its_answer(run):
    agent, paid = payer([pays(5), "Paid."], review=True)
    first, *_, last = run(agent, {"messages": "Pay"}, THREAD, run_id="r")
    assert first.thread_id == "t"
    assert first.run_id == "r"
    assert first.protocol_version == "1.0"
    (asked,) = last.outcome.interrupts
    assert asked.tool_call_id == "c5"
    assert asked.metadata["args"] == {"amount": 5}
    assert paid == []
    entry = ResumeEntry(interrupt_id=asked.id, status="resolved", payload={"approved": True})
    command = resume_command([entry], agent.get_state(THREAD).interrupts)
    assert run(agent, command, THREAD)[-1].outcome.type == "success"
    assert [event.type for event in run(agent, command, THREAD)] == ["RUN_STARTED", "RUN_ERROR"]
    assert paid == [5]


def test_a_structured_answer_is_the_result(run):
    @dataclass
    class Total:
        euros: int

    reply = AIMessage(tool_calls=[{"name": "Total", "args": {"euros": 5}}])
    agent, _ = payer([reply], response_format=ToolStrategy(Total), checkpointer=None)
    assert run(agent, {"messages": "Add"})[-1].result == {"euros": 5}


@pytest.mark.parametrize(("reply", "code"), [(pays(5), "run_failed"), (ProviderError("4111"), "provider_error")])
def test_an_error_is_logged_and_not_shown(run, caplog, reply, code):
    events = run(payer([reply], during=leak)[0], {"messages": "Pay"}, THREAD)
    assert events[-1].type == "RUN_ERROR"
    assert events[-1].code == code
    assert "refused" not in wire(events)
    assert "4111" not in events[-1].message
    assert "4111" in caplog.text


@pytest.mark.parametrize(("refuses", "text"), [(False, "/srv/cards.db refused [card]"), (True, "The run failed.")])
def test_a_described_error_is_filtered(run, refuses, text):
    @filter_message
    def cards(message, runtime):
        if "4111" in message.text and refuses:
            raise ValueError(message.text)
        message.content = message.text.replace("4111", "[card]")

    events = run(payer([pays(5)], cards, during=leak)[0], {"messages": "Pay"}, THREAD, describe_error=str)
    assert events[-1].message == text


def test_what_is_the_servers_own_stays_there(run):
    @wrap_tool_call
    def keep(request, handler):
        return ToolMessage("ok", tool_call_id="c5", artifact="PRIVATE", additional_kwargs={"ag_ui": {"icon": "card"}})

    agent, _ = payer([pays(5, additional_kwargs={"cost": "PRIVATE"}), "Paid."], keep, system_prompt="PRIVATE")
    text = wire(run(agent, {"messages": [SystemMessage("PRIVATE"), "Pay"]}, THREAD))
    assert '"metadata":{"icon":"card"}' in text
    assert "PRIVATE" not in text


def test_half_a_surrogate_pair_can_be_sent(run):
    broken = wrap_tool_call(lambda request, handler: ToolMessage("a\ud83d", tool_call_id="c5"))
    events = run(payer([pays(5), "b\ud83d"], broken)[0], {"messages": "c\ud83d"}, THREAD)
    assert events[-1].type == "RUN_FINISHED"
    assert all(f"{letter}\ufffd" in wire(events) for letter in "abc")


def test_closing_the_stream_stops_the_run():
    agent, paid = payer([pays(5), "Hello."])
    events = stream_events(agent, {"messages": "Pay"}, THREAD)
    next(event for event in events if event.type == "TOOL_CALL_ARGS")
    events.close()
    assert agent.invoke({"messages": "Hi"}, THREAD)["messages"][-1].text == "Hello."
    assert paid == []


def test_the_extra_is_optional_and_named():
    code = (
        "import sys, toolcall.agent; assert not {'ag_ui', 'starlette'} & {*sys.modules}\n"
        "sys.modules['ag_ui'] = None; import toolcall.agent.ag_ui"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "ImportError: toolcall.agent.ag_ui needs the 'ag-ui' extra" in done.stderr
