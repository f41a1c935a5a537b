"""The errors that explain a mistake in middleware."""

import asyncio

import pytest

from toolcall.agent import (
    create_agent,
)
from toolcall.agent.middleware import (
    AgentMiddleware,
    after_agent,
    after_model,
    before_agent,
    before_model,
    dynamic_prompt,
    filter_message,
    wrap_model_call,
    wrap_tool_call,
)
from toolcall.testing import ScriptedModel

from ..driving import add, run, sync_and_async
from .support import User, adding


@sync_and_async
@pytest.mark.parametrize(
    ("decorator", "function", "fix"),
    [
        (wrap_model_call, lambda request, handler: None, r"Return what handler\(request\) gives"),
        (wrap_tool_call, lambda request, handler: None, r"Return what handler\(request\) gives"),
        (before_agent, lambda state, runtime: {"jump_to": "end"}, r"can_jump_to=\['end'\]"),
        (after_agent, lambda state, runtime: {"jump_to": "model"}, r"can_jump_to=\['model'\]"),
        (after_model, lambda state, runtime: "text", "Return a dict"),
        (dynamic_prompt, lambda request: None, "must return a string"),
        (filter_message, lambda message, runtime: "text", "must return None or a HumanMessage"),
    ],
)
def test_a_wrong_result_names_the_middleware_and_the_fix(way, decorator, function, fix):
    agent = create_agent(adding(), [add], middleware=[decorator(name="culprit")(function)])
    with pytest.raises((TypeError, ValueError), match=rf"^culprit\..*{fix}"):
        run(agent, way)


@sync_and_async
@pytest.mark.parametrize(
    ("schema", "context", "told"),
    [
        (User, None, r"in greet\. This run has no context: pass context=User\("),
        (None, {"name": "Amy"}, r"in greet\. .*context_schema="),
        (User, {"nmae": "Amy"}, "context must be a User.*nmae"),
        (User, "Amy", "context must be a User.*it is a str"),
    ],
)
def test_a_wrong_context_is_explained(way, schema, context, told):
    @dynamic_prompt
    def greet(request):
        return request.runtime.context.name

    agent = create_agent(ScriptedModel(), middleware=[greet], context_schema=schema)
    with pytest.raises((AttributeError, TypeError), match=told):
        run(agent, way, context=context)


def test_an_unrelated_none_is_not_blamed_on_the_context():
    broken = before_model(lambda state, runtime: state.get("missing").name)
    agent = create_agent(ScriptedModel(), middleware=[broken], context_schema=User)
    with pytest.raises(AttributeError, match=r"no attribute 'name'$"):
        run(agent, "invoke")


def having(name, function=lambda *_: None):
    return type("Mine", (AgentMiddleware,), {name: function})()


@pytest.mark.parametrize(
    ("middleware", "told"),
    [
        ([having("before_modle")], "Did you mean before_model"),
        ([having("wrap_tool")], "Did you mean wrap_tool_call"),
        ([having("awrap_model_calls")], "Did you mean awrap_model_call"),
        ([having("on_tool_call", lambda *_: (yield))], "Mine.on_tool_call is a generator"),
        ([having("helper"), having("other")], "Two middleware are named 'Mine'"),
        ([AgentMiddleware], "Pass an instance"),
        ([asyncio.sleep], "Decorate it"),
        ([before_model(can_jump_to=["nowhere"])(print)], "cannot jump to 'nowhere'"),
    ],
)
def test_mistakes_are_found_when_the_agent_is_built(middleware, told):
    with pytest.raises((TypeError, ValueError), match=told):
        create_agent(ScriptedModel(), middleware=middleware)


def test_a_decorator_refuses_wrong_settings():
    with pytest.raises(TypeError, match="settings by keyword"):
        before_model(["end"])
    with pytest.raises(TypeError, match="no setting 'can_jump_to'"):
        wrap_model_call(can_jump_to=["end"])
