"""Pairing a provider's declaration with a tool of the same name, apart from any wire."""

import pytest

from toolcall import get_adapter, tool
from toolcall.tools.forms import as_tools
from toolcall.wire import ClientTool, Profile, Reply
from toolcall.wire.adjustments import Adjustments
from toolcall.wire.wire_toolset import WireToolset

DECLARATION = {"type": "own_sql", "name": "sql"}


@tool
def sql(query: str, limit: int = 10) -> str:
    """Run a query."""
    return query


def read(declaration):
    return ClientTool(declaration, ("sql",), free_text=("sql",), warnings=("warning",))


def toolset(*tools, notes=None, reader=read):
    return WireToolset({"tools": as_tools(tools)}, Profile(), Adjustments() if notes is None else notes, reader)


def free_text_reply(*tools, pieces=("select ", '"a"\n')):
    reply = Reply(toolset(*tools), "test")
    call = reply.add_call("call_1", "sql")
    for piece in pieces:
        reply.write_free_text(call, piece)
    return reply, call


def test_the_provider_that_knows_a_declaration_gets_no_function():
    tools = toolset(sql, DECLARATION)
    assert tools.provider_tools == [DECLARATION]
    assert tools.functions == []


def test_another_provider_gets_the_function_and_nothing_is_lost():
    notes = Adjustments()
    tools = toolset(sql, DECLARATION, notes=notes, reader=lambda _: None)
    assert tools.provider_tools == []
    assert [function.name for function in tools.functions] == ["sql"]
    assert [note["lossy"] for note in notes.values()] == [False]


def test_a_tool_that_the_provider_runs_cannot_take_the_place_of_ours():
    with pytest.raises(ValueError, match="Two tools are named 'sql'"):
        get_adapter("anthropic").build_request("claude", "Hi", [sql, {"type": "web_search_20250305", "name": "sql"}])


@pytest.mark.parametrize(("tools", "parameter"), [([sql, DECLARATION], "query"), ([DECLARATION], "input")])
def test_free_text_fills_one_parameter(tools, parameter):
    reply, call = free_text_reply(*tools)
    reply.end_free_text(call)
    assert reply.settle().tool_calls[0]["args"] == {parameter: 'select "a"\n'}


def test_free_text_without_an_end_is_cut_off():
    reply, _ = free_text_reply(sql, DECLARATION)
    assert [call["kind"] for call in reply.settle().invalid_tool_calls] == ["cut_off"]


def test_free_text_at_the_token_limit_is_cut_off():
    reply, call = free_text_reply(sql, DECLARATION)
    reply.end_free_text(call)
    reply.finish = "length"
    assert [call["kind"] for call in reply.settle().invalid_tool_calls] == ["cut_off"]


def test_free_text_needs_one_string_parameter():
    @tool("sql")
    def two(query: str, database: str) -> str:
        """Run a query."""
        return query

    with pytest.raises(ValueError, match="one string parameter"):
        toolset(two, DECLARATION)


def test_a_warning_that_the_tool_would_not_get_stops_the_call():
    verdict = toolset(sql, DECLARATION).check("sql", {"query": "a", "limit": 1, "warning": "Careful."}, 0)
    assert verdict.fault == "not_allowed"


def test_a_hint_that_the_tool_does_not_take_is_not_mistaken_for_a_misspelling():
    tools = toolset(sql, DECLARATION, reader=lambda declaration: ClientTool(declaration, ("sql",), hints=("rows",)))
    assert tools.check("sql", {"query": "a", "rows": 5}, 0) == ({"query": "a"}, None, "")
    assert tools.check("sql", {"query": "a", "limt": 5}, 0).fault == "schema"
