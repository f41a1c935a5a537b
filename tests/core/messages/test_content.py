"""A message's content blocks, its text, and how it is printed."""

import copy

import pytest

from toolcall import AIMessage, HumanMessage
from toolcall.messages import dumps, loads

from .support import PNG

PDF = {"type": "file", "base64": "aGk=", "mime_type": "application/pdf"}


@pytest.mark.parametrize(
    ("written", "block"),
    [
        (PNG | {"base64": b"hi"}, PNG),
        (PNG | {"url": None}, PNG),
        ({"type": "image_url", "image_url": {"url": "data:image/png;base64,aGk="}}, PNG),
        ({"type": "input_image", "image_url": "data:image/png;base64,aGk="}, PNG),
        ({"type": "input_image", "file_id": "f1"}, {"type": "image", "file_id": "f1"}),
        ({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "aGk="}}, PNG),
        ({"type": "image", "source_type": "base64", "data": "aGk=", "mime_type": "image/png"}, PNG),
        ({"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": "aGk="}}, PDF),
        ({"type": "file", "file": {"file_data": "data:application/pdf;base64,aGk="}}, PDF),
        ({"type": "file", "base64": b"hi", "filename": "a.pdf"}, PDF | {"filename": "a.pdf"}),
        ({"type": "file", "url": "data:,h%69"}, PDF | {"mime_type": "text/plain"}),
        ({"type": "image", "url": "/a.png?b"}, {"type": "image", "url": "/a.png?b", "mime_type": "image/png"}),
        ({"type": "search_result", "title": "t"}, {"type": "search_result", "title": "t"}),
    ],
)
def test_each_spelling_of_a_block_becomes_ours(written, block):
    before = copy.deepcopy(written)
    message = HumanMessage(["Look.", written])
    assert message.content == [{"type": "text", "text": "Look."}, block]
    assert message.text == "Look."
    assert written == before
    assert loads(dumps(message)) == message


@pytest.mark.parametrize("content", ["Hi", ["Hi"], [{"type": "text", "text": "Hi"}]])
def test_one_text_is_a_string(content):
    assert HumanMessage(content).content == "Hi"


def test_reasoning_is_not_text():
    message = AIMessage("Yes.", reasoning="Hmm.")
    assert message.text == "Yes."
    assert message.reasoning == "Hmm."


def test_pretty_print_keeps_a_terminal_safe(capsys):
    AIMessage("\x1b[2J\ud83d", tool_calls=[{"name": "pay", "args": {"to": "\u202e"}, "id": "1"}]).pretty_print()
    assert capsys.readouterr().out.splitlines()[2:] == [
        r"\x1b[2J\ud83d",
        "Tool Calls:",
        r'-> pay({"to": "\u202e"})  id=1',
    ]
