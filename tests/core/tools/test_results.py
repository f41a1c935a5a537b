"""What a tool returns or raises, as the model gets it."""

from datetime import date
from decimal import Decimal

import pytest
from pydantic import BaseModel, field_serializer

from toolcall import tool
from toolcall.tools import ToolException

from .support import Point, call


class Unwritable(BaseModel):
    a: int = 1

    @field_serializer("a")
    def fail(self, value):
        raise KeyError(value)


@pytest.mark.parametrize(
    ("value", "content"),
    [
        ("text", "text"),
        (None, "null"),
        ([], "[]"),
        ({"città": date(2026, 1, 2), "sum": Decimal("0.10")}, '{"città": "2026-01-02", "sum": "0.10"}'),
        ([Point(1)], '[{"x": 1, "tags": []}]'),
        ([{"type": "file", "filename": "a.txt"}], '[{"type": "file", "filename": "a.txt"}]'),
        ([{"type": "text", "text": "a", "score": 1}], '[{"type": "text", "text": "a", "score": 1}]'),
        ({"type": "image", "url": None}, '{"type": "image", "url": null}'),
        ({"type": "image", "url": 7}, '{"type": "image", "url": 7}'),
        (
            {"type": "image", "base64": b"hi", "mime_type": "image/png"},
            [{"type": "image", "base64": "aGk=", "mime_type": "image/png"}],
        ),
        (Unwritable(), "a=1"),
    ],
)
def test_results(value, content):
    assert tool("get", description="Get.")(lambda: value).invoke(call("get", {})).content == content


def test_an_artifact_stays_out_of_the_content():
    made = tool("get", description="Get.", response_format="content_and_artifact")(lambda: ("2 rows", [1, 2]))
    message = made.invoke(call("get", {}))
    assert message.content == "2 rows"
    assert message.artifact == [1, 2]
    assert made.invoke({}) == "2 rows"


@pytest.mark.parametrize(("handler", "text"), [(True, "No funds."), ("Ask.", "Ask."), (repr, "ToolException('No")])
def test_handled_errors(handler, text):
    def pay():
        """Pay."""
        raise ToolException("No funds.")

    message = tool(handle_tool_error=handler)(pay).invoke(call("pay", {}))
    assert message.status == "error"
    assert message.text.startswith(text)
    with pytest.raises(ToolException):
        tool(pay).invoke(call("pay", {}))
