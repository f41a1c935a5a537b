import json

import pytest
from pydantic import BaseModel

from toolcall import tool
from toolcall.wire.names import alias

from .reading import INTEGER, STRING, calls, function, kinds, read
from .writers import WRITERS

OPTIONAL_STRING = {"anyOf": [STRING, {"type": "null"}]}
STRING_OR_NUMBER = {"type": ["string", "number"]}


@pytest.mark.parametrize(
    ("schema", "written", "value"),
    [
        (STRING, "007", "007"),
        (STRING, "null", "null"),
        (STRING, '"quoted"', '"quoted"'),
        (STRING, '{"a": 1}', '{"a": 1}'),
        (STRING, "\n  indented\n", "\n  indented\n"),
        (STRING, "", ""),
        (INTEGER, " 7 ", 7),
        (INTEGER, "12345678901234567890123", 12345678901234567890123),
        ({"type": "boolean"}, "True", True),
        ({"type": "array"}, "['a', None]", ["a", None]),
        (OPTIONAL_STRING, "None", None),
        (OPTIONAL_STRING, "12", "12"),
        (STRING_OR_NUMBER, "12", 12),
        (STRING_OR_NUMBER, "3.10", "3.10"),
        (STRING_OR_NUMBER, "true", "true"),
        ({"enum": ["1", "2"]}, "1", "1"),
        ({"enum": [1, 2]}, "1", 1),
        ({"enum": ["None", None]}, "None", "None"),
        ({}, "[1]", [1]),
        ({}, "007", "007"),
    ],
)
def test_the_schema_decides_the_type(schema, written, value):
    message = read(WRITERS["qwen-xml"]([("f", {"x": written})]), tools=[function("f", x=schema)])
    assert json.dumps(calls(message)) == json.dumps([("f", {"x": value})])


@pytest.mark.parametrize("written", ["many", "NaN", "1 + 1", ""])
def test_a_value_of_the_wrong_type_fails_validation(written):
    assert kinds(read(WRITERS["glm"]([("pay", {"cents": written})]))) == ["schema"]


def test_the_schema_outranks_a_stated_type():
    message = read(WRITERS["deepseek-dsml"]([("pay", {"to": 7, "cents": "1250"})]))
    assert calls(message) == [("pay", {"to": "7", "cents": 1250})]


def test_nested_elements_follow_references():
    class Line(BaseModel):
        code: str
        counts: list[int]

    @tool
    def order(lines: list[Line] | None, notes: dict[str, str], pair: tuple[str, int]):
        """Order."""

    args = {"lines": [{"code": "12", "counts": []}], "notes": {"item": "true"}, "pair": ["1", 1]}
    assert calls(read(WRITERS["minimax-m3"]([("order", args)]), tools=[order])) == [("order", args)]


def test_aliases_are_undone():
    text = WRITERS["qwen-xml"]([(alias("a b"), {alias("c d"): "12"})])
    message = read(text, tools=[function("a b", **{"c d": STRING})], profile={"parameter_name": r"\w+"})
    assert calls(message) == [("a b", {"c d": "12"})]
