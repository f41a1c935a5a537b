"""A `ToolRuntime` parameter is filled in by the run, never by the model."""

from types import FunctionType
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


@pytest.mark.parametrize(
    "hint",
    [
        "ToolRuntime",
        "ToolRuntime[Account, State]",
        "ToolRuntime[Account] | None",
        "Optional[tools.ToolRuntime]",
        "Annotated['ToolRuntime', 'run']",
        Annotated["ToolRuntime", "run"],
        ToolRuntime["Account"] | None,
    ],
)
def test_its_import_may_be_only_for_type_checking(hint):
    assert without_imports(hint).invoke({}, runtime=ToolRuntime(context="guest")) == "guest"


@pytest.mark.parametrize("hint", ["Account", "Annotated[Account, 'ToolRuntime']", "ToolRuntimeOptions"])
def test_another_missing_name_is_not_taken_for_the_runtime(hint):
    with pytest.raises(ValueError, match="is not defined"):
        without_imports(hint)


def without_imports(hint):
    """Return a tool from a module that has imported nothing."""

    def who(run):
        """Say who calls."""
        return run.context

    elsewhere = FunctionType(who.__code__, {"__name__": "elsewhere"})
    elsewhere.__annotations__ = {"run": hint}
    return tool(elsewhere)
