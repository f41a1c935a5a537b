"""An agent's `response_format`."""

import itertools
import json
from dataclasses import dataclass
from typing import TypedDict

import pytest
from pydantic import BaseModel

from toolcall import AIMessage
from toolcall.agent import (
    InMemorySaver,
    MultipleStructuredOutputsError,
    ProviderStrategy,
    StructuredOutputValidationError,
    ToolStrategy,
    create_agent,
)
from toolcall.agent.middleware import ModelResponse, before_model, wrap_model_call
from toolcall.testing import PROVIDERS, FakeProvider, ScriptedModel

from ..driving import THREAD, add, calls, run, streamed, sync_and_async, texts


class Total(BaseModel):
    cents: int


@dataclass
class Refusal:
    reason: str


TOTAL_DICT = TypedDict("Total", {"cents": int})  # noqa: UP013

TOTAL_JSON = {"title": "Total", "type": "object", "properties": {"cents": {"type": "integer"}}, "required": ["cents"]}


@pytest.mark.filterwarnings("ignore::toolcall.errors.AdjustmentWarning")
@pytest.mark.parametrize("way", ["invoke", "astream"])
@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize(
    "strategy", [lambda schema: schema, ToolStrategy, ProviderStrategy], ids=["auto", "tool", "own"]
)
def test_a_bad_answer_is_retried_on_every_wire(way, provider, strategy):
    answers = iter([None, "many", 3])

    def reply(request):
        cents = next(answers)
        if cents is None:
            return calls("add", a=1, b=2)
        by_tool = "Total" in json.dumps([request.body.get("tools"), request.body.get("toolConfig")])
        if by_tool:
            return calls("Total", cents=cents)
        return json.dumps({"cents": cents})

    with FakeProvider(reply) as fake:
        agent = create_agent(fake.model(provider), [add], response_format=strategy(Total))
        if way == "invoke":
            state = run(agent, way)
        else:
            _, state = streamed(agent, way, ["messages", "values"])[-1]
    assert state["structured_response"] == Total(cents=3)
    assert [request.violations for request in fake.requests] == [[]] * 3


@sync_and_async
@pytest.mark.parametrize("schema", [TOTAL_DICT, TOTAL_JSON])
@pytest.mark.parametrize("bad", ["Prose", calls("Total", cents="many"), calls("Total", "Total", cents=1)])
def test_every_schema_is_checked_and_retries_are_bounded(way, schema, bad):
    model = ScriptedModel([bad, bad, calls("Total", cents=3)])
    agent = create_agent(model, response_format=ToolStrategy(schema, tool_message_content="Thanks"))
    state = run(agent, way)
    assert state["structured_response"] == {"cents": 3}
    assert texts(state)[-1] == "Thanks"
    model = ScriptedModel(itertools.repeat(bad))
    agent = create_agent(model, response_format=ToolStrategy(schema))
    with pytest.raises(StructuredOutputValidationError):
        run(agent, way)
    assert len(model.requests) == 3


@pytest.mark.parametrize(
    ("handling", "told"),
    [
        ("Again", "Again"),
        (lambda error: type(error).__name__, "MultipleStructuredOutputsError"),
        ((KeyError, MultipleStructuredOutputsError), "one final answer"),
        (KeyError, None),
        (False, None),
    ],
)
def test_handle_errors_with_a_union(handling, told):
    model = ScriptedModel([calls("Total", "Refusal", cents=1, reason="No"), calls("Refusal", reason="No")])
    agent = create_agent(model, response_format=ToolStrategy(Total | Refusal, handle_errors=handling))
    if told is None:
        with pytest.raises(MultipleStructuredOutputsError):
            run(agent, "invoke")
    else:
        state = run(agent, "invoke")
        assert told in texts(state)[2]
        assert state["structured_response"] == Refusal("No")


@sync_and_async
def test_auto_follows_the_model_that_middleware_chose(way):
    with FakeProvider(['{"cents": 3}']) as fake:
        swap = wrap_model_call(lambda request, handler: handler(request.override(model=fake.model("openai"))))
        state = run(create_agent(ScriptedModel(), response_format=Total, middleware=[swap]), way)
    assert state["structured_response"] == Total(cents=3)
    assert not fake.requests[0].body.get("tools")


@sync_and_async
def test_an_answer_is_never_left_over(way):
    @before_model(can_jump_to=["end"])
    def stop(state, runtime):
        if len(state["messages"]) > 1:
            return {"jump_to": "end"}
        return None

    model = ScriptedModel([calls("Total", cents=3)])
    agent = create_agent(model, response_format=Total, middleware=[stop], checkpointer=InMemorySaver())
    assert run(agent, way, config=THREAD)["structured_response"] == Total(cents=3)
    assert "structured_response" not in run(agent, way, config=THREAD)


@sync_and_async
@pytest.mark.parametrize(
    "rebuild", [lambda response: response.result[0], lambda response: ModelResponse(response.result)]
)
@pytest.mark.parametrize(
    ("strategy", "good", "length"), [(ToolStrategy, calls("Total", cents=3), 5), (ProviderStrategy, '{"cents": 3}', 4)]
)
def test_a_wrapper_that_rebuilds_the_response_loses_neither_retry_nor_answer(way, rebuild, strategy, good, length):
    wrapper = wrap_model_call(lambda request, handler: rebuild(handler(request)))
    agent = create_agent(ScriptedModel(["Prose", good]), response_format=strategy(Total), middleware=[wrapper])
    state = run(agent, way)
    assert state["structured_response"] == Total(cents=3)
    assert len(state["messages"]) == length


@sync_and_async
def test_a_wrapper_can_ask_for_an_answer_or_give_its_own_reply(way):
    ask = wrap_model_call(lambda request, handler: handler(request.override(response_format=Total)))
    model = ScriptedModel([calls("Total", cents=3)])
    agent = create_agent(model, middleware=[ask])
    state = run(agent, way)
    assert state["structured_response"] == Total(cents=3)
    block = wrap_model_call(lambda request, handler: AIMessage("Blocked"))
    agent = create_agent(ScriptedModel(), response_format=Total, middleware=[block])
    assert list(run(agent, way)) == ["messages"]


@sync_and_async
@pytest.mark.parametrize(("b", "cents"), [(2, 3), ("bad", 0)])
def test_an_answer_stands_only_if_the_calls_beside_it_succeed(way, b, cents):
    both = AIMessage(tool_calls=[*calls("add", a=1, b=b).tool_calls, *calls("Total", cents=3).tool_calls])
    agent = create_agent(ScriptedModel([both, calls("Total", cents=0)]), [add], response_format=ToolStrategy(Total))
    assert run(agent, way)["structured_response"] == Total(cents=cents)
