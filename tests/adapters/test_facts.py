"""The types that facts are written in, and a user's plain dicts in their place."""

import dataclasses
import pkgutil
from importlib import import_module

import pytest

from toolcall import get_adapter, init_chat_model
from toolcall.adapters import facts
from toolcall.adapters.facts import wires
from toolcall.adapters.facts.common import Facts
from toolcall.wire import Profile, Provider
from toolcall.wire.profile import CommonFacts


def providers_in(module_name):
    module = import_module(f"{facts.__name__}.{module_name}")
    return [value for value in vars(module).values() if isinstance(value, Provider)]


def test_facts_has_a_key_for_each_field_of_a_profile():
    fields = {field.name for field in dataclasses.fields(Profile)}
    assert Facts.__annotations__.keys() == fields


def test_the_provider_in_every_vendors_file_is_registered():
    defined = set()
    for module in pkgutil.iter_modules(facts.__path__):
        defined.update(provider.name for provider in providers_in(module.name))
    assert defined == {provider.name for provider in facts.PROVIDERS}


@pytest.mark.parametrize(
    ("read", "fact_type"),
    [
        (wires.chat_facts, wires.ChatFacts),
        (wires.responses_facts, wires.ResponsesFacts),
        (wires.anthropic_facts, wires.AnthropicFacts),
        (wires.gemini_facts, wires.GeminiFacts),
        (wires.bedrock_facts, wires.BedrockFacts),
    ],
)
def test_each_fact_of_a_wire_has_a_default(read, fact_type):
    own_keys = fact_type.__annotations__.keys() - CommonFacts.__annotations__.keys()
    assert own_keys <= read(Profile()).keys()


def test_a_plain_dict_overrides_a_wires_fact():
    overrides = {"wire": {"stream_options": False}}
    body = get_adapter("groq").build_request("m", "Hi", stream=True, profile=overrides)
    assert "stream_options" not in body


def test_a_wires_facts_read_as_a_plain_dict_that_keeps_unknown_keys():
    model = init_chat_model("groq:m", profile={"wire": {"region": "eu"}})
    assert model.profile.wire == {"stream_options": True, "region": "eu"}
