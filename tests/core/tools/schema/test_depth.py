"""Arguments are validated as deep as the limit on nesting."""

import sys

import pytest
from pydantic import BaseModel

from toolcall import BaseTool
from toolcall.tools import ToolArgumentError
from toolcall.tools.execution import check_arguments

from ..support import echo, judged

# With the object that holds the arguments, this many nodes are at the limit.
NODES = 127


class Leaf(BaseModel):
    cents: int


class Branch(BaseModel):
    child: "Branch | Leaf"


NODE = {"$ref": "#/$defs/node"}
BRANCH = {"type": "object", "properties": {"child": NODE}, "required": ["child"], "minProperties": 1}
LEAF = {"type": "object", "properties": {"cents": {"type": "integer"}}, "required": ["cents"]}
SCHEMA = {
    "type": "object",
    "properties": {"value": NODE},
    "$defs": {"node": {"allOf": [{"anyOf": [BRANCH, LEAF]}]}},
}


@pytest.fixture(params=["type", "JSON Schema"])
def tree_tool(request):
    if request.param == "type":
        return echo(Branch | Leaf)
    return BaseTool(name="echo", args_schema=SCHEMA)


def tree(leaf):
    node = leaf
    for _ in range(NODES - 1):
        node = {"child": node}
    return {"value": node}


@pytest.mark.parametrize("leaf", [{"cents": 5}, {"cents": "5"}, {"cents": 5, "note": "rent"}])
def test_a_recursive_union_is_read_at_the_limit(tree_tool, leaf):
    (asked,) = judged(tree_tool, tree(leaf)).tool_calls
    assert asked["args"] == tree({"cents": 5})


def test_a_fault_at_the_limit_is_found(tree_tool):
    (invalid,) = judged(tree_tool, tree({"cents": True})).invalid_tool_calls
    assert "true is not a number" in invalid["error"]


def test_a_value_that_contains_itself_is_refused(tree_tool):
    node = {}
    node["child"] = node
    with pytest.raises(ToolArgumentError, match="nested too deeply"):
        check_arguments(tree_tool, {"value": node})


def test_the_recursion_limit_is_left_alone(tree_tool, monkeypatch):
    monkeypatch.delattr(sys, "setrecursionlimit")
    assert check_arguments(tree_tool, tree({"cents": 5})) == tree({"cents": 5})
