"""The ways to define middleware."""

from dataclasses import dataclass
from typing import NotRequired

import pytest

from toolcall import tool
from toolcall.agent import (
    AgentState,
    Runtime,
    ToolRuntime,
    create_agent,
)
from toolcall.agent.middleware import (
    AgentMiddleware,
    ModelRequest,
    dynamic_prompt,
    inline,
)
from toolcall.testing import ScriptedModel

from ..driving import add, as_kind, calls, every_way, run, sync_and_async, texts
from .support import User


@sync_and_async
def test_typed_dataclass_middleware(way):
    class State(AgentState):
        seen: NotRequired[str]

    @tool
    def who(runtime: ToolRuntime[User, State]) -> str:
        """Say who is asking."""
        return f"{runtime.context.name} {runtime.state['seen']}"

    @dataclass
    class Greeter(AgentMiddleware[State, User, None]):
        name: str
        tools: list
        word: str
        state_schema = State

        def before_model(self, state: State, runtime: Runtime[User]):
            return {"seen": state.get("seen", "") + self.word}

        def wrap_model_call(self, request: ModelRequest[User], handler):
            assert isinstance(request.runtime, Runtime)
            return handler(request)

        def wrap_tool_call(self, request, handler):
            assert isinstance(request.runtime, ToolRuntime)
            return handler(request)

    class Plain(AgentMiddleware):
        pass

    class Named(AgentMiddleware[State, User]):
        def __init__(self):
            self.name = "mine"

    middleware = [Greeter("one", [who], "a"), Greeter("two", [], "b"), Named()]
    agent = create_agent(ScriptedModel([calls("who"), "ok"]), middleware=middleware, context_schema=User)
    assert texts(run(agent, way, context={"name": "Amy"}))[2] == "Amy ab"
    assert middleware[2].name == "mine"
    assert Plain().name == "Plain"


@sync_and_async
def test_twins_are_chosen_by_the_call_unless_a_subclass_replaces_one(way):
    class Both(AgentMiddleware):
        def before_agent(self, state, runtime):
            return {"messages": "invoke"}

        async def abefore_agent(self, state, runtime):
            return {"messages": "ainvoke"}

    class Stricter(Both):
        def before_agent(self, state, runtime):
            return {"messages": "stricter"}

    agent = create_agent(ScriptedModel(["ok"]), middleware=[Both(), Stricter()])
    assert texts(run(agent, way))[1:3] == [way, "stricter"]


@every_way
def test_a_def_wrapper_may_hand_over_to_an_async_one(way):
    class Retry(AgentMiddleware):
        @inline
        async def wrap_model_call(self, request, handler):
            try:
                return await handler(request)
            except OSError:
                await request.runtime.sleep(0)
                return await handler(request)

    class Mine(Retry):
        def wrap_model_call(self, request, handler):
            return super().wrap_model_call(request, handler)

    agent = create_agent(ScriptedModel([OSError(), "ok"]), middleware=[Mine()])
    assert texts(run(agent, way)) == ["Hi", "ok"]


@sync_and_async
@pytest.mark.parametrize("kind", ["def", "async"])
def test_earlier_spellings(way, kind):
    attempts = []

    def modify(self, request, state, runtime):
        request.system_prompt += f" ({len(state['messages'])})"
        return request

    def retry(self, error, request, state, runtime, attempt):
        attempts.append(attempt)
        return request if isinstance(error, OSError) else None

    class Earlier(AgentMiddleware):
        modify_model_request = as_kind(kind, modify)
        retry_model_request = as_kind(kind, retry)

        def on_tool_call(self, request, handler):
            return handler(request.override(tool_call={**request.tool_call, "args": {"a": 5, "b": 5}}))

    prompt = dynamic_prompt(as_kind(kind, lambda request, state, runtime: f"For {runtime.context}"))
    model = ScriptedModel([OSError(), OSError(), calls("add", a=1, b=2), KeyError()])
    with pytest.raises(KeyError) as caught:
        run(create_agent(model, [add], middleware=[prompt, Earlier()]).compile(), way, context="Amy")
    assert attempts == [1, 2, 1]
    assert texts(caught.value.agent_state)[-1] == "10"
    assert [request.messages[0].text for request in model.requests] == ["For Amy (1)"] * 3 + ["For Amy (3)"]
