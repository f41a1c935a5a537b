"""Responses items, Ollama's images and SDK objects become messages, and nothing is left out silently."""

import base64
from pathlib import Path

import pytest
from openai.types.chat import ChatCompletionMessage
from openai.types.responses import ResponseFunctionToolCall

from toolcall import AIMessage, HumanMessage, ToolMessage, convert_to_messages, get_adapter
from toolcall.errors import AdjustmentWarning

pytestmark = pytest.mark.filterwarnings("error::toolcall.errors.AdjustmentWarning")

PICTURE = "iVBORw0KGgo="


def call_item(call_id, arguments="{}", **fields):
    return {"type": "function_call", "id": "fc_1", "call_id": call_id, "name": "pay", "arguments": arguments, **fields}


def said(text, **fields):
    return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text, **fields}]}


def test_the_items_of_one_reply_become_one_message():
    items = [
        {"role": "user", "content": "Pay both."},
        {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": "Two bills."}]},
        said("Paying.", annotations=[]),
        call_item("a", '{"n": 1}'),
        call_item("b", status="completed"),
        {"type": "function_call_output", "call_id": "a", "output": "Paid."},
        {"type": "function_call_output", "call_id": "b", "output": [{"type": "input_text", "text": "Too."}]},
        said("Done."),
        said("Bye."),
    ]
    calls = [{"name": "pay", "args": {"n": 1}, "id": "a"}, {"name": "pay", "args": {}, "id": "b"}]
    assert convert_to_messages(items) == [
        HumanMessage("Pay both."),
        AIMessage("Paying.", reasoning="Two bills.", tool_calls=calls),
        ToolMessage("Paid.", tool_call_id="a"),
        ToolMessage("Too.", tool_call_id="b"),
        AIMessage("Done."),
        AIMessage("Bye."),
    ]


def test_text_after_a_call_stays_after_it():
    (reply,) = convert_to_messages([call_item("a"), said("Next."), call_item("b")])
    assert [block.get("id") or block["text"] for block in reply.content_blocks] == ["a", "Next.", "b"]


def test_an_unfinished_item_is_not_a_valid_call():
    (reply,) = convert_to_messages([call_item("a", '{"n": 1'), call_item("b", "", status="incomplete")])
    assert reply.tool_calls == []
    assert [call["kind"] for call in reply.invalid_tool_calls] == ["malformed", "cut_off"]


def test_an_sdks_objects_are_read():
    call = {"id": "a", "type": "function", "function": {"name": "pay", "arguments": "{}"}}
    expected = [AIMessage(tool_calls=[{"name": "pay", "args": {}, "id": "a"}])]
    assert convert_to_messages(ChatCompletionMessage(role="assistant", tool_calls=[call])) == expected
    assert convert_to_messages([ResponseFunctionToolCall(**call_item("a"))]) == expected


@pytest.mark.parametrize("image", [PICTURE, base64.b64decode(PICTURE), f"data:image/png;base64,{PICTURE}"])
def test_ollamas_images_are_sent(image):
    body = get_adapter("ollama").build_request("llava", [{"role": "user", "content": "See?", "images": [image]}])
    assert body["messages"][0]["content"] == [
        {"type": "text", "text": "See?"},
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PICTURE}"}},
    ]


@pytest.mark.parametrize(
    ("items", "lost"),
    [
        ([{"type": "reasoning", "summary": [], "encrypted_content": "x"}, said("Hi")], "encrypted_content"),
        ([call_item("a", namespace="bank")], "namespace"),
        ([said("Hi", annotations=[{"type": "url_citation"}])], "annotations"),
        ([{"role": "assistant", "content": "Hi", "audio": {"id": "a"}}], "audio"),
        ([{"role": "assistant", "tool_calls": [{"function": {"name": "pay"}, "extra_content": {"a": 1}}]}], "extra_c"),
    ],
)
def test_what_is_left_out_is_warned_of(items, lost):
    with pytest.warns(AdjustmentWarning, match=lost):
        convert_to_messages(items)


@pytest.mark.parametrize(
    ("item", "words"),
    [
        ({"type": "mcp_call", "id": "mcp_1"}, "import_messages"),
        ({"type": "item_reference", "id": "msg_1"}, "import_messages"),
        ({"type": "function_call", "name": "pay", "arguments": "{}"}, 'needs "call_id"'),
        ({"type": "function_call_output", "call_id": "a"}, 'needs "output"'),
        ({"type": "reasoning", "summary": ["Hm."]}, 'needs "text"'),
        ({"role": "user", "images": ["cat.png"]}, "never opened"),
        ({"role": "user", "images": [Path("cat.png")]}, "never opened"),
        ({"role": "user", "images": PICTURE}, "is a list"),
    ],
)
def test_what_cannot_be_read_is_refused(item, words):
    with pytest.raises(ValueError, match=words):
        convert_to_messages([item])


@pytest.mark.parametrize("before", [[], [{"type": "reasoning", "id": "rs_1", "summary": []}]])
def test_a_refusal_part_is_the_replys_text(before):
    refusal = {"type": "message", "role": "assistant", "content": [{"type": "refusal", "refusal": "No."}]}
    [reply] = convert_to_messages([*before, refusal])
    assert reply.content == "No."


def test_a_search_by_the_provider_does_not_cost_the_reply_around_it():
    items = [
        {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": "Look it up."}]},
        {"type": "web_search_call", "id": "ws_1", "status": "completed"},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Friday."}]},
    ]
    with pytest.warns(AdjustmentWarning, match="web_search_call"):
        [reply] = convert_to_messages(items)
    assert (reply.reasoning, reply.text) == ("Look it up.", "Friday.")
