"""A wrong message or argument is refused with an error that says what to do."""

import pytest

from toolcall import AIMessage, HumanMessage, ToolMessage
from toolcall.messages import convert_to_messages, dumps, trim_messages


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda: HumanMessage({"text": "Hi"}), "string or a list"),
        (lambda: HumanMessage([{"text": "Hi"}]), "looks like"),
        (lambda: HumanMessage([{"type": "text", "text": None}]), "looks like"),
        (lambda: HumanMessage([{"type": "image_url", "url": "/a.png"}]), "looks like"),
        (lambda: AIMessage([{"type": "reasoning", "reasoning": None}]), "looks like"),
        (lambda: HumanMessage([{"type": "image", "base64": "aGk="}]), "mime_type"),
        (lambda: HumanMessage([{"type": "image", "url": 7}]), "'url'.*string"),
        (lambda: AIMessage(tool_calls=[{"name": "pay", "args": "{}"}]), "args as a dict"),
        (lambda: ToolMessage("", tool_call_id="1", status="failed"), '"success" or "error"'),
        (lambda: convert_to_messages(None), "Cannot read None"),
        (lambda: convert_to_messages(b"Hi"), "Cannot read b'Hi'"),
        (lambda: convert_to_messages([("robot", "Hi")]), "Unknown message role"),
        (lambda: convert_to_messages([("tool", "Hi")]), "tool_call_id"),
        (lambda: convert_to_messages([{"role": "user", "parts": ["Hi"]}]), 'needs "content"'),
        (lambda: dumps([{"role": "user", "content": "Hi"}]), "convert_to_messages"),
        (lambda: dumps(ToolMessage("", tool_call_id="1", artifact=object())), "artifact of a ToolMessage"),
        (lambda: trim_messages("Hi", max_tokens=9, start_on="humans"), "Unknown kind"),
        (lambda: trim_messages("Hi", max_tokens=9, strategy="middle"), '"first" or "last"'),
        (lambda: trim_messages("Hi", max_tokens=9, token_counter="exact"), "token_counter"),
    ],
)
def test_mistakes_say_what_to_do(attempt, words):
    with pytest.raises((TypeError, ValueError), match=words):
        attempt()
