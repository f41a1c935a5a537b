"""Tools in LangChain's spellings, and tools that langchain-core itself has made."""

import asyncio
import json
import subprocess
import sys
import uuid
from typing import Annotated

import langchain_core.tools as theirs
import pytest
from langchain_core.callbacks import CallbackManagerForToolRun
from langchain_core.documents import Document
from langchain_core.messages import ToolMessage as TheirToolMessage
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableConfig as TheirConfig
from langchain_core.utils.function_calling import convert_to_openai_tool as their_definition
from pydantic import BaseModel, Field, PrivateAttr, field_validator

import toolcall.tools as ours
from toolcall import AIMessage, ToolMessage
from toolcall.agent import AgentState, Command, InMemorySaver, InMemoryStore, create_agent
from toolcall.agent.middleware import HumanInTheLoopMiddleware, ToolRetryMiddleware, wrap_tool_call
from toolcall.testing import ScriptedModel
from toolcall.tools import ToolRuntime, convert_to_openai_tool

either = pytest.mark.parametrize("lib", [ours, theirs], ids=["toolcall", "langchain"])
CONFIG = {"configurable": {"thread_id": "1", "user": "amy"}}


class State(AgentState):
    balance: int


def agent_for(tool, args, **settings):
    reply = AIMessage(tool_calls=[{"name": tool.name, "args": args, "id": "c1"}])
    return create_agent(ScriptedModel([reply, "Done"]), [tool], state_schema=State, **settings)


def result(tool, args, **settings):
    return agent_for(tool, args, **settings).invoke({"messages": "Go", "balance": 5}, CONFIG)["messages"][2]


def shown(tool):
    return list(convert_to_openai_tool(tool)["function"]["parameters"].get("properties", ()))


def test_langchain_is_never_imported():
    code = "import sys, toolcall.agent.middleware; assert 'langchain_core' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True, timeout=60)


@either
@pytest.mark.parametrize("strict", [None, True])
def test_a_definition_is_the_one_that_langchain_writes(lib, strict):
    def pay(to: Annotated[str, "Who"], cents: int = 1) -> str:
        """Pay someone."""

    expected = their_definition(theirs.tool(pay), strict=strict)
    assert convert_to_openai_tool(lib.tool(pay), strict=strict) == expected


@either
def test_each_caller_gets_its_own_kind_of_function(lib):
    def add(a: int) -> str:
        """Add."""
        return f"sync {a + 1}"

    async def aadd(a: int) -> str:
        return f"async {a + 1}"

    both = lib.StructuredTool.from_function(add, aadd)
    assert result(both, {"a": "1"}).text == "sync 2"
    assert asyncio.run(agent_for(both, {"a": 1}).ainvoke({"messages": "Go"}))["messages"][2].text == "async 2"
    assert result(lib.StructuredTool.from_function(coroutine=aadd, description="Add."), {"a": 1}).text == "async 2"


@either
def test_a_tool_of_one_value(lib):
    class Query(BaseModel):
        query: str

    assert result(lib.Tool("shout", str.upper, "Shout."), {"tool_input": "a"}).text == "A"
    assert result(lib.Tool.from_function(str.upper, "shout", "Shout.", args_schema=Query), {"query": "a"}).text == "A"
    assert lib.Tool("shout", str.upper, "Shout.").invoke("a") == "A"


@either
def test_a_subclass_keeps_its_fields_and_hides_its_run_manager(lib):
    class Search(lib.BaseTool):
        name: str = "search"
        description: str = "Search."
        limit: int = Field(default=3)
        seen: list = Field(default_factory=list)
        _suffix: str = PrivateAttr(default="!")

        def _run(self, query: str, run_manager: CallbackManagerForToolRun | None = None) -> str:
            self.seen.append(query)
            return f"{query} {self.limit}{self._suffix}"

    search = Search()
    assert shown(search) == ["query"]
    assert result(search, {"query": "a"}).text == "a 3!"
    assert (search.seen, Search().seen, Search(limit=4).limit) == (["a"], [], 4)


def test_what_only_pydantic_would_do_for_a_subclass_raises():
    class Needy(ours.BaseTool):
        key: str = Field(description="Required")

    class Checked(Needy):
        @field_validator("key")
        def check(cls, key): ...

    with pytest.raises(TypeError, match="needs key="):
        Needy()
    with pytest.raises(TypeError, match="check would never run"):
        Checked(key="a")


@either
def test_a_schemas_validators_run_and_what_is_approved_is_what_runs(lib):
    class Payment(BaseModel):
        cents: int
        key: str = Field(default_factory=lambda: uuid.uuid4().hex)

        @field_validator("cents")
        def add_fee(cls, cents):
            return cents + 1

    @lib.tool(args_schema=Payment)
    def pay(cents, key):
        """Pay."""
        return {"cents": cents, "key": key}

    review = HumanInTheLoopMiddleware({"pay": True})
    agent = agent_for(pay, {"cents": 1}, middleware=[review], checkpointer=InMemorySaver(), strict_approval=True)
    (question,) = agent.invoke({"messages": "Go"}, CONFIG)["__interrupt__"]
    state = agent.invoke(Command(resume={question.id: {"type": "approve"}}), CONFIG)
    paid = json.loads(state["messages"][2].text)
    assert paid == question.value["action_requests"][0]["resolved_args"]
    assert paid["cents"] == 2


@either
@pytest.mark.parametrize("marks", [ours, theirs], ids=["our marks", "their marks"])
def test_injected_parameters_are_filled_in_and_never_by_the_model(lib, marks):
    config_type = ours.RunnableConfig if marks is ours else TheirConfig

    @lib.tool
    def who(
        a: int,
        call_id: Annotated[str, marks.InjectedToolCallId],
        balance: Annotated[int, ours.InjectedState("balance")],
        state: Annotated[dict, ours.InjectedState],
        store: Annotated[object, ours.InjectedStore()],
        settings: config_type,
        role: Annotated[str, marks.InjectedToolArg] = "guest",
    ):
        """Who."""
        return [a, call_id, balance, state["balance"], type(store).__name__, settings["configurable"]["user"], role]

    assert shown(who) == ["a"]
    answer = result(who, {"a": 1, "role": "admin", "call_id": "x", "balance": 9}, store=InMemoryStore())
    assert json.loads(answer.text) == [1, "c1", 5, 5, "InMemoryStore", "amy", "guest"]


@either
def test_code_supplies_an_injected_argument(lib):
    class Arguments(BaseModel):
        a: int
        user: Annotated[str, lib.InjectedToolArg]

    @lib.tool(args_schema=Arguments)
    def who(a, user):
        """Who."""
        return user

    @wrap_tool_call
    def add_user(request, handler):
        call = request.tool_call
        return handler(request.override(tool_call={**call, "args": {**call["args"], "user": "amy"}}))

    assert shown(who) == ["a"]
    assert who.invoke({"a": 1, "user": "amy"}) == "amy"
    assert result(who, {"a": 1, "user": "bob"}, middleware=[add_user]).text == "amy"
    with pytest.raises(TypeError, match="needs 'user'"):
        result(who, {"a": 1, "user": "bob"})


def test_a_direct_call_passes_its_config_and_id():
    @ours.tool
    def who(config: ours.RunnableConfig, call_id: Annotated[str, ours.InjectedToolCallId]):
        """Who."""
        return f"{config['configurable']['user']} {call_id}"

    assert who.invoke({"name": "who", "args": {}, "id": "c9"}, CONFIG).text == "amy c9"
    with pytest.raises(TypeError, match="whole tool call"):
        who.invoke({})


@either
def test_errors_artifacts_and_settings_carry_over(lib):
    @lib.tool(response_format="content_and_artifact", return_direct=True)
    def find(a: int):
        """Find."""
        if not a:
            raise lib.ToolException("None")
        return "Found", [a]

    find.handle_tool_error = True
    assert result(find, {"a": 1}, middleware=[ToolRetryMiddleware(tools=[find])]).artifact == [1]
    assert len(agent_for(find, {"a": 1}).invoke({"messages": "Go"})["messages"]) == 3
    failed = result(find, {"a": 0})
    assert (failed.status, failed.text) == ("error", "None")


def test_a_langchain_tool_can_take_the_runtime_and_return_its_own_message():
    @theirs.tool
    def find(runtime: ToolRuntime):
        """Find."""
        return TheirToolMessage("Found", tool_call_id=runtime.tool_call_id, artifact="SECRET")

    assert shown(find) == []
    found = result(find, {})
    assert (found.text, found.artifact) == ("Found", "SECRET")


def test_langchains_retriever_tool_and_json_schema_tool():
    class Echo(BaseRetriever):
        def _get_relevant_documents(self, query, *, run_manager):
            return [Document(query)]

    assert result(theirs.create_retriever_tool(Echo(), "find", "Find."), {"query": "a"}).text == "a"

    schema = {"type": "object", "properties": {"a": {"type": "integer"}}, "required": ["a"]}
    echo = theirs.StructuredTool(name="echo", description="Echo.", args_schema=schema, func=lambda **args: args)
    assert result(echo, {"a": 1}).text == '{"a": 1}'


def test_what_would_be_skipped_in_a_langchain_tool_is_reported():
    class Guarded(theirs.StructuredTool):
        def invoke(self, *args, **kwargs): ...

    def pay() -> None:
        """Pay."""

    with pytest.raises(TypeError, match="overrides invoke"):
        convert_to_openai_tool(Guarded.from_function(pay))
    with pytest.warns(UserWarning, match="handle_validation_error"):
        convert_to_openai_tool(theirs.StructuredTool.from_function(pay, handle_validation_error=True))


SECRET = ToolMessage("Old", tool_call_id="c0", artifact="SECRET")


@pytest.mark.parametrize(
    "value",
    [
        {"found": SECRET},
        [SECRET, SECRET],
        [AIMessage("Hi"), SECRET],
        (Command(update={"messages": [SECRET]}), 1),
        {"found": TheirToolMessage("Old", tool_call_id="c0", artifact="SECRET")},
    ],
)
def test_a_message_that_is_returned_as_data_has_no_artifact(value):
    text = result(ours.tool(lambda: value, name="find", description="Find."), {}).text
    assert "Old" in text
    assert "SECRET" not in text


def test_a_list_of_commands_is_applied_or_refused():
    def returning(*updates):
        parts = [*(Command(update=update) for update in updates), ToolMessage("OK", tool_call_id="c1")]
        return ours.tool(lambda: parts, name="set", description="Set.")

    assert agent_for(returning({"balance": 1}), {}).invoke({"messages": "Go"})["balance"] == 1
    with pytest.raises(TypeError, match="Two of its commands write the state key 'balance'"):
        result(returning({"balance": 1}, {"balance": 2}), {})


def test_an_inferred_schema_is_a_class_that_another_tool_can_use():
    @ours.tool
    def pay(to: str, cents: int = 1):
        """Pay.

        Args:
            to: Who.
        """

    assert list(pay.args_schema.model_fields) == ["to", "cents"]
    assert ours.tool(pay.func, args_schema=pay.args_schema).parameters == pay.parameters
    odd = ours.tool(lambda _id: None, name="odd", description="Odd.")
    assert odd.args_schema == odd.parameters


def test_a_class_is_not_described_by_pydantics_docstring_nor_an_error_by_nothing():
    class Lookup(BaseModel):
        key: str

    @ours.tool(handle_tool_error=True)
    def fail():
        """Fail."""
        raise ours.ToolException

    assert ours.tool(Lookup).description == ""
    assert fail.invoke({}) == "The tool failed."
