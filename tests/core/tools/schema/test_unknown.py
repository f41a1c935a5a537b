"""An argument that a tool lacks is left out only if it cannot have been meant for another."""

from dataclasses import dataclass
from functools import partial
from uuid import UUID, uuid4

import pytest
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, model_validator
from typing_extensions import TypedDict

from toolcall import AIMessage, BaseTool, tool
from toolcall.testing import ScriptedModel
from toolcall.tools import ToolArgumentError, ToolRuntime
from toolcall.tools.execution import check_arguments
from toolcall.tools.schema import AbsentNulls

from ..support import call, echo, judged


def delete(path: str, dry_run: bool = False):
    """Delete a path."""
    return {"path": path, "dry_run": dry_run}


def delete_any(**arguments):
    """Delete a path."""
    return arguments


class Deletion(BaseModel):
    path: str
    dry_run: bool = False


@dataclass
class DeletionData:
    path: str
    dry_run: bool = False


class DeletionDict(TypedDict, total=False):
    path: str
    dry_run: bool


class DeleteTool(BaseTool):
    name = "delete"

    def _run(self, path: str, dry_run: bool = False):
        return delete(path, dry_run)


SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}, "dry_run": {"type": "boolean"}}}

MISSPELT = {"path": "a", "dryRun": True}
COMPLETE = {"path": "a", "dry_run": True}
SURPLUS = {**COMPLETE, "reason": "tidying"}

FORMS = {
    "function": partial(tool, delete),
    "subclass": DeleteTool,
    "model": partial(tool, delete, args_schema=Deletion),
    "dataclass": partial(tool, delete, args_schema=DeletionData),
    "typed dict": partial(tool, delete, args_schema=DeletionDict),
    "JSON Schema": partial(tool, delete, args_schema=SCHEMA),
    "definition": partial(BaseTool, name="delete", args_schema=SCHEMA),
    "allOf": partial(BaseTool, name="delete", args_schema={"type": "object", "allOf": [SCHEMA]}),
}


@pytest.fixture(params=FORMS)
def make(request):
    return FORMS[request.param]


def test_a_call_that_also_leaves_a_parameter_unset_is_invalid(make):
    (invalid,) = judged(make(), MISSPELT).invalid_tool_calls
    assert invalid["kind"] == "schema"
    assert "dryRun: there is no such parameter. Did you mean 'dry_run'?" in invalid["error"]


def test_otherwise_the_argument_is_left_out(make):
    (asked,) = judged(make(), SURPLUS).tool_calls
    assert asked["args"] == COMPLETE


def test_refuse_makes_any_such_call_invalid(make):
    (invalid,) = judged(make(extra_arguments="refuse"), SURPLUS).invalid_tool_calls
    assert "reason: there is no such parameter" in invalid["error"]


def test_ignore_always_leaves_it_out(make):
    (asked,) = judged(make(extra_arguments="ignore"), MISSPELT).tool_calls
    assert asked["args"] == {"path": "a"}


@pytest.mark.parametrize("setting", [None, "ignore"])
def test_refuse_unknown_overrides_the_setting(make, setting):
    with pytest.raises(ToolArgumentError, match="reason: there is no such parameter"):
        check_arguments(make(extra_arguments=setting), SURPLUS, refuse_unknown=True)


def test_refuse_unknown_accepts_a_parameter_that_is_left_unset(make):
    assert check_arguments(make(), {"path": "a"}, refuse_unknown=True) == {"path": "a"}


def test_another_setting_is_an_error():
    with pytest.raises(ValueError, match='"refuse" or "ignore"'):
        tool(delete, extra_arguments="forbid")


def test_invoke_applies_the_rule_to_a_tool_call():
    with pytest.raises(ToolArgumentError, match="dryRun"):
        tool(delete).invoke(call("delete", MISSPELT))


def test_a_program_may_pass_more_than_the_tool_takes():
    assert tool(delete).invoke({"path": "a", "owner": "amy"}) == {"path": "a", "dry_run": False}


def test_refuse_binds_a_program_too():
    with pytest.raises(ToolArgumentError, match="reason"):
        tool(delete, extra_arguments="refuse").invoke(SURPLUS)


def test_a_null_that_means_absent_leaves_its_parameter_unset():
    with pytest.raises(ToolArgumentError, match="dryRun"):
        check_arguments(tool(delete), {**MISSPELT, "dry_run": None}, nulls=AbsentNulls.ALL)


class Other(BaseModel):
    url: str


NESTINGS = [
    (Deletion, lambda inner: inner),
    (DeletionData | None, lambda inner: inner),
    (list[DeletionDict], lambda inner: [COMPLETE, inner]),
    (dict[str, Deletion], lambda inner: {"first": inner}),
    (list[Other | Deletion], lambda inner: [{"url": "b"}, inner]),
]


@pytest.mark.parametrize(("hint", "nest"), NESTINGS)
def test_a_misspelt_field_is_refused_at_any_level(hint, nest):
    with pytest.raises(ToolArgumentError, match="dryRun: there is no such parameter"):
        check_arguments(echo(hint), {"value": nest(MISSPELT)})


@pytest.mark.parametrize(("hint", "nest"), NESTINGS)
def test_a_surplus_field_is_left_out_at_any_level(hint, nest):
    assert check_arguments(echo(hint), {"value": nest(SURPLUS)}) == {"value": nest(COMPLETE)}


def test_a_field_that_was_put_on_the_wrong_level_is_refused():
    with pytest.raises(ToolArgumentError, match="dry_run: there is no such parameter"):
        check_arguments(echo(Deletion), {"value": {"path": "a"}, "dry_run": True})


class Keyed(Deletion):
    key: UUID = Field(default_factory=uuid4)


def test_a_generated_default_does_not_hide_an_unknown_field():
    with pytest.raises(ToolArgumentError, match="dryRun"):
        check_arguments(echo(Keyed), {"value": MISSPELT})


class Open(Deletion):
    model_config = ConfigDict(extra="allow")


class Aliased(BaseModel):
    path: str
    dry_run: bool = Field(False, validation_alias=AliasChoices("dry_run", "dryRun"))


class Renaming(Deletion):
    @model_validator(mode="before")
    @classmethod
    def from_camel_case(cls, data):
        return {"dry_run": data.get("dryRun", False), **data}


@pytest.mark.parametrize("hint", [Open, Aliased, Renaming, dict, object])
def test_a_key_that_the_type_reads_is_not_unknown(hint):
    assert check_arguments(echo(hint), {"value": MISSPELT}, refuse_unknown=True) == {"value": MISSPELT}


@pytest.mark.parametrize("hint", [Aliased, Renaming])
def test_an_alias_is_not_unknown_when_it_repeats_the_default(hint):
    sent = {"value": {"path": "a", "dryRun": False}}
    assert echo(hint).invoke(check_arguments(echo(hint), sent)).dry_run is False


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "object"},
        {**SCHEMA, "additionalProperties": True},
        {**SCHEMA, "patternProperties": {"^dry": {"type": "boolean"}}},
        {**SCHEMA, "allOf": [{"properties": {"dryRun": {"type": "boolean"}}}]},
    ],
)
def test_a_key_that_a_json_schema_provides_for_is_not_unknown(schema):
    definition = BaseTool(name="delete", args_schema=schema)
    assert check_arguments(definition, MISSPELT, refuse_unknown=True) == MISSPELT


def test_a_function_with_keywords_lacks_no_argument():
    assert check_arguments(tool(delete_any), MISSPELT, refuse_unknown=True) == MISSPELT


def test_keywords_behind_a_json_schema_get_no_misspelt_argument():
    with pytest.raises(ToolArgumentError, match="dryRun"):
        check_arguments(tool(delete_any, args_schema=SCHEMA), MISSPELT)


def test_keywords_behind_a_json_schema_get_a_surplus_argument():
    assert check_arguments(tool(delete_any, args_schema=SCHEMA), SURPLUS) == SURPLUS


def test_a_parameter_that_the_json_schema_hides_is_not_unknown():
    @tool(args_schema=SCHEMA)
    def delete_as(path: str, dry_run: bool = False, user: str = ""):
        """Delete a path."""

    assert check_arguments(delete_as, {"path": "a", "user": "amy"}) == {"path": "a", "user": "amy"}


def test_what_the_model_may_not_set_is_left_out_even_with_keywords():
    def remove(account: str, runtime: ToolRuntime, **arguments):
        """Delete a path."""

    made = tool(partial(remove, account="ours"))
    assert check_arguments(made, {"path": "a", "account": "theirs", "runtime": 1}) == {"path": "a"}


def test_a_structured_answer_is_not_held_to_the_rule():
    model = ScriptedModel([AIMessage(tool_calls=[call("Deletion", {"path": "a", "note": "b"})])])
    assert model.with_structured_output(Deletion).invoke("Go.") == Deletion(path="a")
