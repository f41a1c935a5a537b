"""The keywords that a type checker is told of are those that the code takes. The types change nothing at run time."""

import inspect
from dataclasses import fields
from typing import Generic, Literal, TypeVar, get_args, get_type_hints

import pytest

from toolcall import BaseChatModel, BaseTool, tool
from toolcall.agent import Agent, Command, Decision, create_agent
from toolcall.agent.hooks.rules import DECISIONS
from toolcall.agent.middleware import ModelRequest, ToolCallRequest
from toolcall.agent.settings import AgentSettings
from toolcall.chat_models.provider import ProviderChatModel
from toolcall.chat_models.settings import CallSettings, ModelSettings
from toolcall.chat_models.structured import StructuredModel
from toolcall.testing import ScriptedModel
from toolcall.tools.typed import DecoratorSettings
from toolcall.wire.prompt import OPTIONS


def keywords(function):
    parameters = inspect.signature(function).parameters.values()
    return {parameter.name for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY}


def test_a_models_settings():
    assert CallSettings.__annotations__.keys() >= OPTIONS
    assert ModelSettings.__annotations__.keys() >= keywords(ProviderChatModel)


def test_a_tools_settings():
    attributes = {name for name in BaseTool.__annotations__ if not name.startswith("_")}
    assert DecoratorSettings.__annotations__.keys() >= attributes - {"func"}


def test_an_agents_settings():
    assert AgentSettings.__annotations__.keys() == keywords(Agent) - {"response_format", "context_schema"}


@pytest.mark.parametrize("request_class", [ModelRequest, ToolCallRequest])
def test_the_fields_of_override(request_class):
    (changes,) = get_args(get_type_hints(request_class.override)["changes"])
    assert changes.__annotations__.keys() - {"system_prompt"} == {field.name for field in fields(request_class)}


def test_the_kinds_of_decision():
    kinds = {kind for member in get_args(Decision) for kind in get_args(member.__annotations__["type"])}
    assert kinds == {*DECISIONS, "accept"}


def test_objects_keep_their_classes():
    assert type(tool(lambda: 1, name="one", description="One.")) is BaseTool
    assert type(create_agent(ScriptedModel(["Hi"])).invoke({"messages": "Hi"})) is dict


def test_generic_classes_work_with_and_without_arguments():
    assert Command[Literal["end"]](goto="end") == Command(goto="end")
    assert get_args(StructuredModel[ScriptedModel])[0] is ScriptedModel
    assert isinstance(Agent[dict](ScriptedModel()), Agent)
    assert isinstance(Agent[dict, int](ScriptedModel()), Agent)


def test_a_custom_model_may_name_generic_first():
    T = TypeVar("T")

    class Custom(Generic[T], BaseChatModel):
        pass

    assert isinstance(Custom[int](), BaseChatModel)


def test_a_subclass_of_agent_may_name_generic_first_or_last():
    T = TypeVar("T")

    class First(Generic[T], Agent):
        pass

    class Last(Agent, Generic[T]):
        pass

    class Typed(Agent[dict, T], Generic[T]):
        pass

    for cls in (First, Last, Typed):
        assert get_args(cls[int](ScriptedModel()).__orig_class__) == (int,)
