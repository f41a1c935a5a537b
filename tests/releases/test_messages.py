"""Messages that the release stored as JSON load as they did there, and their conversations carry on."""

import json

import pytest

from fixtures.releases.baefd8d.playing import described
from fixtures.releases.baefd8d.recorded_programs import MODELS, look_up, pay
from fixtures.releases.baefd8d.stored_messages import MESSAGES
from toolcall.messages import SystemMessage, dumps, loads
from toolcall.testing import FakeProvider, recording

from .pinned import RELEASE, objects_in, read_json

NAMES = [*MESSAGES, *(f"from-{provider}" for provider in MODELS)]


def load(name):
    return loads((RELEASE / f"messages/{name}.json").read_bytes())


@pytest.mark.parametrize("name", NAMES)
def test_messages_load_as_they_did(name):
    assert described(load(name)) == read_json(f"messages/{name}.loaded.json")


@pytest.mark.parametrize("name", NAMES)
def test_loaded_messages_are_stored_again_without_loss(name):
    assert json.loads(dumps(load(name))) == read_json(f"messages/{name}.json")


@pytest.mark.parametrize("name", MESSAGES)
def test_the_same_messages_are_written_in_the_same_way(name):
    messages = MESSAGES[name]()
    assert json.loads(dumps(messages)) == read_json(f"messages/{name}.json")


@pytest.mark.filterwarnings("ignore::toolcall.testing.UnusedExchangeWarning")
@pytest.mark.parametrize("provider", MODELS)
def test_a_loaded_conversation_makes_the_request_that_the_release_made(provider):
    *history, answer = load(f"from-{provider}")
    with FakeProvider() as unused, recording(RELEASE / f"recordings/{provider}-whole.json"):
        model = unused.model(MODELS[provider], max_tokens=500).bind_tools([pay, look_up])
        reply = model.invoke([SystemMessage("You keep the books."), *history])
    assert reply.text == answer.text


@pytest.mark.parametrize("target", MODELS)
def test_every_loaded_conversation_carries_on_with_any_provider(target):
    with FakeProvider(lambda request: "You are welcome.") as fake:
        model = fake.model(MODELS[target]).bind_tools([pay, look_up])
        for source in MODELS:
            history = load(f"from-{source}")
            assert model.invoke([*history, "Thanks."]).text == "You are welcome.", source


@pytest.fixture(scope="module")
def objects():
    """Every JSON object in the stored files."""
    return list(objects_in([read_json(f"messages/{name}.json") for name in NAMES]))


def test_the_files_hold_every_class_and_kind_of_block(objects):
    classes = {"system", "human", "ai", "tool", "remove"}
    blocks = {"text", "image", "file", "audio", "video", "reasoning", "tool_call", "native"}
    assert {found.get("type") for found in objects} >= classes | blocks


def test_the_files_hold_every_tagged_value(objects):
    tags = {found["$toolcall"] for found in objects if "$toolcall" in found}
    scalars = {"bytes", "datetime", "date", "time", "timedelta", "Decimal", "UUID", "float"}
    containers = {"tuple", "set", "frozenset", "dict", "message"}
    assert tags == scalars | containers
