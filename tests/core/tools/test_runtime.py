"""A `ToolRuntime` parameter is filled in by the run, never by the model."""

from typing import Annotated

import pytest
from typing_extensions import TypeAliasType

from toolcall import tool
from toolcall.tools import ToolRuntime


class OwnRuntime(ToolRuntime):
    pass


@pytest.mark.parametrize("schema", [None, {"type": "object"}])
@pytest.mark.parametrize(
    "hint",
    [
        ToolRuntime,
        ToolRuntime[dict],
        ToolRuntime | None,
        Annotated[ToolRuntime, "run"],
        "ToolRuntime",
        OwnRuntime,
        TypeAliasType("Run", ToolRuntime[dict]),
    ],
)
def test_the_model_can_neither_see_nor_supply_the_runtime(hint, schema):
    @tool(args_schema=schema)
    def who(run: hint, **rest):
        """Say who calls."""
        return run.context, rest

    forged = {"run": {"context": "admin"}, "other": 1}
    assert who.args == {}
    assert who.invoke(forged, runtime=ToolRuntime(context="guest")) == ("guest", {"other": 1})
    with pytest.raises(TypeError, match="takes a ToolRuntime"):
        who.invoke(forged)
