"""What a filter takes from an imported message is in neither its stored form nor its export."""

import base64
import json

import pytest

from toolcall import get_adapter
from toolcall.agent import InMemorySaver, create_agent
from toolcall.agent.middleware import AgentMiddleware, PIIMiddleware
from toolcall.messages import dumps, loads
from toolcall.testing import ScriptedModel

EMAIL = "ann@example.com"
FILE = base64.b64encode(EMAIL.encode()).decode()
CONFIG = {"configurable": {"thread_id": "1"}}


class RedactsACopy(AgentMiddleware):
    def filter_message(self, message, runtime):
        return message.model_copy(update={"content": message.text.replace(EMAIL, "[email]")})


class RedactsInPlace(AgentMiddleware):
    def filter_message(self, message, runtime):
        message.content = message.text.replace(EMAIL, "[email]")


def stored_after(middleware, prefix, turns):
    agent = create_agent(ScriptedModel(["Done."]), middleware=[middleware], checkpointer=InMemorySaver())
    agent.invoke({"messages": get_adapter(prefix).import_messages(turns)}, CONFIG)
    return dumps(agent.get_state(CONFIG).values["messages"])


def said(*texts):
    return [{"role": "user", "content": [{"type": "text", "text": text, "note": 1} for text in texts]}]


@pytest.mark.filterwarnings("ignore::toolcall.errors.AdjustmentWarning")
@pytest.mark.parametrize(
    ("middleware", "prefix", "turns", "secret"),
    [
        (RedactsACopy(), "anthropic", said(EMAIL), EMAIL),
        (RedactsInPlace(), "openai-chat", said(EMAIL), EMAIL),
        (PIIMiddleware("email"), "mistral", said("annette@exam", "ple.com"), "annette"),
        (
            PIIMiddleware("email"),
            "gemini",
            [{"parts": [{"inline_data": {"mime_type": "text/csv", "data": FILE}}]}],
            FILE,
        ),
    ],
    ids=["copy", "in place", "split over parts", "in a file"],
)
def test_what_a_filter_removes_is_gone(middleware, prefix, turns, secret):
    stored = stored_after(middleware, prefix, turns)
    assert secret not in stored
    assert secret not in json.dumps(get_adapter(prefix).export_messages(loads(stored)))


def test_a_message_that_the_filters_leave_alone_is_exported_as_it_came():
    turns = said("Hello.")
    stored = stored_after(PIIMiddleware("email"), "anthropic", turns)
    assert get_adapter("anthropic").export_messages(loads(stored)[:1]) == {"messages": turns}


def test_fields_that_only_the_record_holds_are_filtered_too():
    source = {"type": "tool", "tool_output": {"payee": EMAIL}}
    turns = [{"role": "assistant", "content": "Paid.", "citations": [{"sources": [source]}]}, *said("Thanks.")]
    assert EMAIL not in stored_after(PIIMiddleware("email", apply_to_output=True), "cohere", turns)
