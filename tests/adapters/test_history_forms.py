"""What a history holds in another library's spelling is read or refused, and never dropped."""

import base64

import pytest

from tests.adapters.wires import build
from toolcall import AIMessage, HumanMessage

FUNCTION = {"name": "pay", "arguments": '{"cents":500}'}


@pytest.mark.parametrize(
    "message",
    [
        AIMessage(["Paying.", {"type": "tool_call", "id": "c", "name": "pay", "args": {"cents": 500}}]),
        AIMessage("Paying.", additional_kwargs={"tool_calls": [{"id": "c", "function": FUNCTION}]}),
        AIMessage("Paying.", additional_kwargs={"function_call": FUNCTION}),
        {"role": "assistant", "content": "Paying.", "function_call": FUNCTION},
        {"role": "assistant", "tool_calls": [{"id": "c", "name": "pay", "input": {"cents": 500}}]},
    ],
)
def test_a_call_that_would_be_lost_is_refused(message):
    with pytest.raises(ValueError, match="tool_call"):
        build("anthropic", ["Pay.", message])


def test_a_second_copy_of_a_call_and_the_mark_of_a_removed_one_are_harmless():
    call = {"type": "tool_call", "id": "c", "name": "pay", "args": {"cents": 500}}
    blocks = [call, {"type": "tool_call", "id": "removed"}]
    body, _ = build(
        "anthropic", ["Pay.", AIMessage(blocks, tool_calls=[call], additional_kwargs={"tool_calls": [call]})]
    )
    assert [block["input"] for block in body["messages"][1]["content"]] == [{"cents": 500}]


def test_a_flat_call_an_integer_id_and_an_error_flag():
    asked = {"role": "assistant", "function_call": None, "tool_calls": [{"id": 7, **FUNCTION}]}
    body, notes = build(
        "anthropic", ["Pay.", asked, {"role": "tool", "tool_call_id": 7, "content": "No", "is_error": True}]
    )
    (call,), (result,) = (message["content"] for message in body["messages"][1:])
    assert call["id"] == "7"
    assert call["input"] == {"cents": 500}
    assert result["tool_use_id"] == "7"
    assert result["is_error"] is True
    assert notes == {}


def sent(**file):
    body, notes = build("openai-chat", [HumanMessage([{"type": "file", **file}])])
    return body["messages"][0]["content"], notes["media"]


@pytest.mark.parametrize("charset", ["cp1252", "utf-16", "UTF-8"])
def test_a_text_file_is_read_in_its_charset(charset):
    data = base64.b64encode("Müller;€7".encode(charset)).decode()
    wanted = ("[File: text/csv]\nMüller;€7", False)
    assert sent(base64=data, mime_type=f'text/csv; charset="{charset}"') == wanted
    assert sent(url=f"data:text/csv;charset={charset};base64,{data}") == wanted


@pytest.mark.parametrize("mime_type", ["text/csv", "text/csv; charset=novel"])
def test_a_text_file_that_cannot_be_read_is_a_loss(mime_type):
    assert sent(base64="€7".encode("cp1252"), mime_type=mime_type) == ("[File: text/csv]\n\ufffd7", True)


def test_an_attachment_that_cannot_be_sent_keeps_its_url():
    text, lossy = sent(filename="q2.xlsx", url="https://files.example/q2")
    assert lossy
    assert "q2.xlsx, at https://files.example/q2" in text
