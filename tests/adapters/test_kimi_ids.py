"""Kimi's call ids keep their form."""

import json
import re

import pytest

from tests.adapters.wires import build, call
from toolcall import AIMessage, ToolMessage, get_adapter, tool
from toolcall.agent import create_agent
from toolcall.testing import FakeProvider, ScriptedModel
from toolcall.wire.names import id_in_place_of
from toolcall.wire.registry import providers

FIRST = "functions.pay:0"
LONG = f"functions.{'p' * 60}:0"


def history(*ids):
    messages = ["Pay."]
    for call_id in ids:
        messages += [AIMessage(tool_calls=[call(call_id)]), ToolMessage("Paid.", tool_call_id=call_id)]
    return messages


def ids_sent(provider, model, *ids):
    body = get_adapter(provider).build_request(model, history(*ids))
    return re.findall(r'"(?:id|call_id|tool_call_id|tool_use_id|toolUseId)": "([^"]+)"', json.dumps(body))


@pytest.mark.parametrize("provider", providers())
def test_an_id_goes_back_unchanged_on_every_host(provider):
    assert ids_sent(provider, "moonshotai/Kimi-K2.5", FIRST) == [FIRST, FIRST]


@pytest.mark.parametrize("call_id", [LONG, "functions.list-issues:12", "pay:3", "call_abc"])
def test_other_forms_that_hosts_give_go_back_too(call_id):
    assert ids_sent("vllm", "kimi-k2", call_id) == [call_id, call_id]


@pytest.mark.parametrize("call_id", [FIRST, LONG])
def test_bedrock_accepts_what_it_is_sent(call_id):
    _, notes = build("bedrock:moonshot.kimi-k2-thinking", history(call_id))
    assert ("call_id" in notes) == (call_id == LONG)


def test_another_model_gets_an_id_that_it_accepts():
    assert all(call_id.isalnum() for call_id in ids_sent("openrouter", "anthropic/claude-opus-5", FIRST, FIRST))


def test_a_reused_id_in_a_history_gets_the_next_number():
    assert ids_sent("groq", "kimi-k2", FIRST, FIRST, FIRST)[::2] == [FIRST, "functions.pay:1", "functions.pay:2"]


def test_a_reused_id_in_a_reply_gets_the_next_number():
    with FakeProvider([AIMessage(tool_calls=[call(FIRST)])]) as fake:
        reply = fake.model("openai-chat:kimi-k2").invoke(history(FIRST))
    assert reply.tool_calls[0]["id"] == "functions.pay:1"


def test_a_reused_id_in_a_thread_gets_the_next_number():
    pay = tool("pay", description="Pay.")(lambda: "Paid.")
    model = ScriptedModel([AIMessage(tool_calls=[call(FIRST)]), AIMessage(tool_calls=[call(FIRST)]), "Done."])
    messages = create_agent(model, [pay]).invoke({"messages": ["Pay twice."]})["messages"]
    assert [message.tool_call_id for message in messages if message.type == "tool"] == [FIRST, "functions.pay:1"]


def test_the_end_of_a_long_run_is_found_in_few_steps():
    asked = []

    class Run:
        def __contains__(self, call_id):
            asked.append(call_id)
            return int(call_id.partition(":")[2]) < 100_000

    assert id_in_place_of(FIRST, "seed", Run()) == "functions.pay:100000"
    assert len(asked) < 50
