"""The helpers return what those of the real langchain-core do."""

import json
from decimal import Decimal

import pytest
from langchain_core import messages as lc

from toolcall import AIMessage, ToolMessage, messages
from toolcall.errors import AdjustmentWarning

from .support import PNG

pytestmark = pytest.mark.filterwarnings("error::toolcall.errors.AdjustmentWarning")


def history(library):
    attachments = [
        PNG,
        {"type": "audio", "base64": "aGk=", "mime_type": "audio/wav"},
        {"type": "file", "base64": "aGk=", "mime_type": "application/pdf", "filename": "bill.pdf"},
    ]
    return [
        library.SystemMessage("Be brief."),
        library.HumanMessage([{"type": "text", "text": "Pay."}, *attachments], name="amy", id="m1"),
        library.AIMessage("On it.", tool_calls=[{"name": "pay", "args": {"to": "Zoë"}, "id": "a"}]),
        library.ToolMessage("Paid.", tool_call_id="a", name="pay"),
    ]


@pytest.mark.parametrize(
    "use",
    [
        lambda library, given: library.convert_to_openai_messages(given),
        lambda library, given: library.convert_to_openai_messages(given, text_format="block"),
        lambda library, given: library.convert_to_openai_messages(given[1], include_id=True),
        lambda library, given: library.convert_to_openai_messages(given[0]),
        lambda library, given: library.get_buffer_string(given),
        lambda library, given: library.get_buffer_string(given, "Amy", ai_prefix="Bot", message_separator="|"),
        lambda library, given: [message.pretty_repr().splitlines()[:2] for message in given],
        lambda library, given: [message.content_blocks for message in given[2:]],
    ],
)
def test_both_libraries_agree(use):
    assert use(messages, history(messages)) == use(lc, history(lc))


def test_langchain_reads_what_is_stored_here():
    theirs = lc.messages_from_dict(messages.messages_to_dict(history(messages)))
    assert lc.get_buffer_string(theirs) == lc.get_buffer_string(history(lc))


def test_stored_dicts_lose_nothing():
    signed = {"type": "reasoning", "reasoning": "Hm.", "origin": "anthropic", "native": {"signature": "s"}}
    given = [
        *history(messages),
        AIMessage([signed, "So."], invalid_tool_calls=[{"id": "b", "kind": "cut_off"}], finish_reason="length"),
        ToolMessage("", tool_call_id="b", status="error", artifact={"sum": Decimal("0.10"), "raw": b"\xff"}),
        messages.RemoveMessage("m1"),
    ]
    assert messages.messages_from_dict(json.loads(json.dumps(messages.messages_to_dict(given)))) == given


def test_an_openai_dict_keeps_an_invalid_call_and_refuses_a_preview():
    cut = AIMessage(invalid_tool_calls=[{"name": "pay", "args": '{"n": 1', "id": "a"}])
    assert messages.convert_to_openai_messages(cut)["tool_calls"][0]["function"]["arguments"] == '{"n": 1'
    preview = messages.AIMessageChunk(tool_call_chunks=[{"name": "pay", "args": '{"n": 1', "id": "a", "index": 0}])
    with pytest.raises(ValueError, match="preview"):
        messages.convert_to_openai_messages(preview)


@pytest.mark.parametrize("message", [AIMessage(reasoning="Hm."), ToolMessage("No.", tool_call_id="a", status="error")])
def test_what_an_openai_dict_cannot_hold_is_warned_of(message):
    with pytest.warns(AdjustmentWarning, match="OpenAI dict cannot"):
        messages.convert_to_openai_messages(message)
