"""The choice of a reasoning level that a model takes."""

import json

import pytest

from toolcall import get_adapter
from toolcall.errors import AdjustmentWarning
from toolcall.wire.reasoning import nearest_level


@pytest.mark.parametrize(
    ("asked", "taken", "nearest"),
    [
        ("low", ["none", "low", "high"], "low"),
        ("none", ["low", "medium", "high"], "low"),
        ("max", ["low", "medium", "high"], "high"),
        ("medium", ["low", "high"], "high"),
        ("xhigh", ["max", "high", "low"], "max"),
        ("minimal", ["none", "high"], "high"),
        ("high", ["none"], "none"),
        ("turbo", ["low", "high"], "turbo"),
        ("high", ["default"], "high"),
    ],
)
def test_nearest_level(asked, taken, nearest):
    assert nearest_level(asked, taken) == nearest


WIRES = [
    ("openai", "new"),
    ("openai-chat", "new"),
    ("anthropic", "new"),
    ("mistral", "new"),
    ("cohere", "new"),
    ("gemini", "new"),
    ("bedrock", "new"),
    ("bedrock", "anthropic.claude-new"),
]


@pytest.mark.parametrize(("prefix", "model"), WIRES)
def test_every_wire_sends_the_nearest_level(prefix, model):
    build = get_adapter(prefix).build_request
    profile = {"reasoning_levels": ["low"]}
    with pytest.warns(AdjustmentWarning, match="reasoning_effort='max'.*nearest level, 'low'"):
        fitted = build(model, "Hi", reasoning_effort="max", profile=profile)
    assert fitted == build(model, "Hi", reasoning_effort="low", profile=profile)


@pytest.mark.parametrize(("prefix", "model"), WIRES)
def test_a_model_with_no_levels_is_sent_none(prefix, model):
    build = get_adapter(prefix).build_request
    with pytest.warns(AdjustmentWarning, match="does not take reasoning_effort"):
        fitted = build(model, "Hi", reasoning_effort="high", profile={"reasoning_levels": []})
    assert fitted == build(model, "Hi")


@pytest.mark.filterwarnings("ignore::toolcall.errors.AdjustmentWarning")
def test_a_model_that_cannot_stop_reasoning_keeps_its_limits():
    profile = {"reasoning_levels": ["low"], "while_reasoning": {"settings": {"temperature": None}}}
    body = get_adapter("openai").build_request("new", "Hi", reasoning_effort="none", temperature=0, profile=profile)
    assert "temperature" not in json.dumps(body)
