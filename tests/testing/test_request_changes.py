"""A mismatch says when it is toolcall that has changed a request."""

import json

import pytest

from toolcall import AIMessage, HumanMessage, ToolMessage, init_chat_model
from toolcall.testing import FixtureMismatchError, recording
from toolcall.testing.fixture import Exchange, Fixture, save
from toolcall.wire.registry import adapter_for, split_model_string

pytestmark = pytest.mark.filterwarnings("ignore::toolcall.errors.AdjustmentWarning")

BLAME = "toolcall has changed this part of the request"


def mismatch(tmp_path, name, old_fields, **settings):
    """Return the mismatch with a written fixture, whose request is a plain one with `old_fields` added."""
    provider, model_name = split_model_string(name)
    adapter = adapter_for(provider)
    request = adapter.build_request(model_name, "Hi") | old_fields
    exchange = Exchange(provider=provider.name, wire=adapter.wire, model=model_name, request=request, status=400)
    path = tmp_path / "old.json"
    save(path, Fixture(exchanges=[exchange]))
    with pytest.raises(FixtureMismatchError) as caught, recording(path, "replay"):
        init_chat_model(name, **settings).invoke("Hi")
    return str(caught.value)


def test_a_cache_mark_of_false(tmp_path):
    message = mismatch(tmp_path, "anthropic:claude-sonnet-5-5", {"cache_control": False}, prompt_cache=False)
    assert f"{BLAME} since the recording was made (request.cache_control): prompt_cache=False" in message


def test_a_users_own_change_to_the_same_part_is_not_blamed_on_toolcall(tmp_path):
    message = mismatch(tmp_path, "anthropic:claude-sonnet-5-5", {"cache_control": {"type": "ephemeral", "ttl": "5m"}})
    assert BLAME not in message


def mismatch_of_history(tmp_path, name, history, now, then):
    """Return the mismatch with a written fixture, whose request is today's with the text `now` replaced by `then`."""
    provider, model_name = split_model_string(name)
    adapter = adapter_for(provider)
    request = json.loads(json.dumps(adapter.build_request(model_name, history)).replace(now, then))
    exchange = Exchange(provider=provider.name, wire=adapter.wire, model=model_name, request=request, status=400)
    path = tmp_path / "old.json"
    save(path, Fixture(exchanges=[exchange]))
    with pytest.raises(FixtureMismatchError) as caught, recording(path, "replay"):
        init_chat_model(name).invoke(history)
    return str(caught.value)


@pytest.mark.parametrize("name", ["groq:moonshotai/kimi-k2-instruct", "bedrock:moonshot.kimi-k2-thinking"])
def test_a_rewritten_kimi_id(tmp_path, name):
    asked = AIMessage(tool_calls=[{"name": "pay", "args": {}, "id": "functions.pay:0"}])
    history = ["Pay.", asked, ToolMessage("Paid.", tool_call_id="functions.pay:0")]
    assert "Kimi's call ids" in mismatch_of_history(tmp_path, name, history, "functions.pay:0", "abc123XYZ")


@pytest.mark.parametrize("prefix", ["anthropic", "openai", "openai-chat", "gemini", "bedrock", "mistral"])
def test_a_mislabelled_image(tmp_path, prefix):
    history = [HumanMessage([{"type": "image", "base64": b"\xff\xd8\xff\xe0\x00\x10JFIF", "mime_type": "image/png"}])]
    assert "its true type" in mismatch_of_history(tmp_path, f"{prefix}:m", history, "jpeg", "png")


def test_a_users_change_of_image_is_not_blamed_on_toolcall(tmp_path):
    history = [HumanMessage([{"type": "image", "url": "https://files.example/new.png"}])]
    assert BLAME not in mismatch_of_history(tmp_path, "openai:m", history, "new.png", "old.png")
