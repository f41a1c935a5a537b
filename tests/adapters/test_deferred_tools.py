"""Where a tool is defined once a search has added it, and what the fake providers refuse about that."""

import pytest
from anthropic.types import MessageParam
from openai.types.responses.response_input_item_param import AdditionalTools
from pydantic import TypeAdapter

from toolcall import AIMessage, BaseTool, ToolMessage
from toolcall.adapters import fakes
from toolcall.tools.deferred import ADDS_TOOLS, SearchTool

from .wires import adapter, build, call

CLAUDE = "anthropic:claude-sonnet-4-6"
GPT = "openai:gpt-6.1-sol"
SEARCH = SearchTool(name="find")
PAY = BaseTool(name="pay")
PAID = [AIMessage(tool_calls=[call("c2")]), ToolMessage("Paid.", tool_call_id="c2")]


def found(added=("pay",), **fields):
    result = ToolMessage("Found.", tool_call_id="c1", additional_kwargs={ADDS_TOOLS: [*added]}, **fields)
    return [AIMessage(tool_calls=[call("c1", "find")]), result]


def is_deferred(model, history=None, tools=(SEARCH, PAY), **options):
    body, _ = build(model, ["Hi", *(history or found())], tools, **options)
    return "tool_reference" in str(body) or "additional_tools" in str(body)


@pytest.mark.parametrize(
    "model",
    [CLAUDE, "anthropic:claude-haiku-4-5-20251001", "anthropic:claude-opus-7", GPT, "openai:gpt-5.4", "openai:gpt-7"],
)
def test_models_that_defer(model):
    assert is_deferred(model)


@pytest.mark.parametrize(
    "model",
    [
        "anthropic:claude-opus-4-1",
        "anthropic:claude-sonnet-4-20250514",
        "anthropic:claude-3-haiku-20240307",
        "anthropic:qwen3",
        "openai:gpt-5.2",
        "openai:gpt-5.4-nano",
        "openai:gpt-oss-120b",
    ],
)
def test_models_that_do_not(model):
    assert not is_deferred(model)


@pytest.mark.parametrize("model", [CLAUDE, GPT])
def test_a_tool_stays_up_front_where_deferring_it_could_be_refused(model):
    assert not is_deferred(model, [*PAID, *found()])
    assert not is_deferred(model, found(status="error"))
    assert not is_deferred(model, found(["find", "gone", 3]))
    assert not is_deferred(model, tools=[PAY])
    assert not is_deferred(model, tool_choice="pay")


def test_a_tool_with_a_cache_mark_stays_up_front():
    assert not is_deferred(
        CLAUDE, tools=[SEARCH, BaseTool(name="pay", extras={"cache_control": {"type": "ephemeral"}})]
    )


def test_the_forms_are_those_of_the_sdks():
    item = build(GPT, ["Hi", *found()], [SEARCH, PAY])[0]["input"][-1]
    reader = TypeAdapter(AdditionalTools)  # It reads lists lazily, so it has to outlive its result.
    assert [tool["name"] for tool in reader.validate_python(item)["tools"]] == ["pay"]
    message = build(CLAUDE, ["Hi", *found()], [SEARCH, PAY])[0]["messages"][-1]
    reader = TypeAdapter(MessageParam)
    (result,) = reader.validate_python(message)["content"]
    assert list(result["content"]) == [{"type": "tool_reference", "tool_name": "pay"}]


@pytest.mark.parametrize(
    ("model", "spoil", "reason"),
    [
        (CLAUDE, lambda body: body["tools"].pop(), "not found in available tools"),
        (CLAUDE, lambda body: body["tools"].pop(0), "At least one tool"),
        (CLAUDE, lambda body: body["tools"][-1].update(cache_control={"type": "ephemeral"}), "cache_control"),
        (
            CLAUDE,
            lambda body: body["messages"][2]["content"][0]["content"].append({"type": "text", "text": "Found."}),
            "cannot be mixed",
        ),
        (GPT, lambda body: body["input"][3].update(role="user"), "role"),
        (GPT, lambda body: body["input"][4].pop("namespace"), "Missing namespace"),
    ],
)
def test_the_fakes_refuse(model, spoil, reason):
    body, _ = build(model, ["Hi", *found(), *PAID], [SEARCH, PAY])
    spoil(body)
    speaker, name = adapter(model)
    assert reason in str(fakes.violations(speaker.wire, body, name))
