"""A wrong definition or call is refused with an error that says what to do."""

import threading

import pytest

from toolcall import tool
from toolcall.testing import ScriptedModel
from toolcall.tools.schema import Schema

from .support import SCHEMA, AddModel, AddTool, add, bind, call, echo


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (call("add", {"a": 1}, partial=True), "preview"),
        (call("add", '{"a": 1', type="invalid_tool_call", error="Cut off."), "Cut off"),
        (call("other", {"a": 1}), "for the tool 'other'"),
        (call("add", {}), "a: Field required"),
        ([1, 2], "not valid"),
    ],
)
def test_what_must_not_run(given, words):
    with pytest.raises(ValueError, match=words):
        tool(add).invoke(given)


def rows():
    """List the rows."""
    yield 1


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda: tool(lambda: 1), "docstring or description"),
        (lambda: tool(7), "takes a function"),
        (lambda: tool(tool(add)), "takes a function"),
        (lambda: tool(rows), "generator"),
        (lambda: tool(idempotnet=True)(add), "no setting 'idempotnet'"),
        (lambda: tool(timeout=0)(add), "positive"),
        (lambda: tool(args_schema=AddModel)(lambda a: a), "field 'b', which the function does not take"),
        (lambda: tool(args_schema=AddModel)(lambda a, b, c: a), "needs 'c'"),
        (lambda: tool(description="Any.", args_schema={})(lambda **rest: rest).invoke(7), "must be an object"),
        (lambda: echo(threading.Thread), "tool 'echo' cannot be used"),
        (lambda: echo("Missing"), "Missing"),
        (lambda: bind(add, tool(add)), "Two tools are named 'add'"),
        (lambda: bind(add, tool_choice="ad"), "names no bound tool.*'add'"),
        (lambda: bind(tool_choice="any"), "names no bound tool"),
        (lambda: bind(SCHEMA), '"title"'),
        (lambda: bind(AddTool), "instance"),
        (lambda: bind("add"), "not a tool"),
        (lambda: bind({"name": "a", "parameters": {"type": "int"}}), "not valid JSON Schema"),
        (lambda: bind({"name": "a", "parameters": {"$ref": "other.json"}}), "never fetched"),
        (lambda: ScriptedModel([]).bind_tools(add), "as a list"),
    ],
)
def test_mistakes_say_what_to_do(attempt, words):
    with pytest.raises((TypeError, ValueError), match=words):
        attempt()


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda: bind({"name": "add", "schema": SCHEMA}), "'schema'.*under \"parameters\""),
        (lambda: bind({"name": "add", "parameter_definitions": {"a": {"type": "int"}}}), "'parameter_definitions'"),
        (lambda: bind({"type": "function", "function": {"name": "add", "args": ["a"]}}), "'args'"),
        (lambda: bind({"name": "add", "parameters": SCHEMA["properties"]}), "'add'.*'a' is not.*\"properties\""),
        (lambda: bind({"name": "add", "parameters": {"items": {}, "a": "int"}}), "'a' is not"),
        (lambda: tool(description="Add.", args_schema=SCHEMA["properties"])(lambda **given: 1), "'a' is not"),
        (lambda: bind().with_structured_output(SCHEMA["properties"]), "'a' is not"),
        (lambda: Schema({"properties": {"a": {"pattern": "^[a-"}}}), "pattern.*rewrite"),
        (lambda: Schema({"patternProperties": {r"\p{Nonsense}": {}}}), "pattern.*rewrite"),
    ],
)
def test_a_schema_that_would_be_lost_is_refused(attempt, words):
    with pytest.raises(ValueError, match=words):
        attempt()
