"""A mismatch says when it is toolcall that has changed a request."""

import json

import pytest

from toolcall import AIMessage, HumanMessage, ToolMessage, init_chat_model
from toolcall.testing import FixtureMismatchError, recording
from toolcall.testing.fixture import Exchange, Fixture, save
from toolcall.testing.request_changes import Difference, library_changes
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


def reasons(path, old, new, provider="openai-chat", wire="openai-chat"):
    """Return why toolcall says that one value of a written request has changed."""
    recorded = Exchange(provider=provider, wire=wire, model="m", request={}, status=200)
    return " ".join(library_changes([Difference(path, old, new)], recorded))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('{"rows": "[   0    1 ... 1999]"}', '{"rows": [0, 1, 2]}', "str()"),
        ('"   a\\n0  1"', '[{"a": 1}]', "str()"),
        ('{"n": "3", "paid": "False"}', '{"n": 3, "paid": false}', "NumPy"),
        ('["b", "a"]', '["a", "b"]', "sorted"),
        ("Error: The arguments for pay are not valid: tip: None is not of type 'integer'", "Paid.", "null"),
    ],
)
def test_a_result_that_is_written_differently(old, new, words):
    assert words in reasons("request.messages[2].content", json.dumps(old), json.dumps(new))


def test_a_result_with_other_data_is_not_blamed_on_toolcall():
    assert reasons("request.messages[2].content", json.dumps("[1, 2]"), json.dumps("[1, 3]")) == ""


def test_a_pattern_that_llamacpp_cannot_compile():
    path = "request.tools[0].function.parameters.properties.to.pattern"
    assert "grammar" in reasons(path, '"[a-z]"', "", provider="llamacpp")
    assert reasons(path, '"[a-z]"', "") == ""


def test_a_wrapped_tool_that_was_dropped():
    assert "dropped" in reasons("request.tools[0].functionDeclarations[0].name", "", '"act"', "gemini", "gemini")


BEDROCK_FIELDS = "additionalModelRequestFields"
ADAPTIVE = {"thinking": {"type": "adaptive"}, "output_config": {"effort": "low"}}
DISABLED = {"thinking": {"type": "disabled"}}


@pytest.mark.parametrize(
    ("name", "old_fields", "settings", "why"),
    [
        ("openai:gpt-6.3-astra", {"reasoning": {"effort": "none"}}, {"reasoning_effort": "none"}, "the nearest"),
        ("anthropic:claude-opus-5-5", DISABLED, {"reasoning_effort": "none"}, "the nearest"),
        ("anthropic:claude-sonnet-5-5", DISABLED, {"reasoning_effort": "none"}, "between_tools"),
        ("openai:gpt-5.5", {"temperature": 0}, {"temperature": 0}, "refuses temperature"),
        (
            "bedrock:us.anthropic.claude-sonnet-4-6",
            {"inferenceConfig": {"temperature": 0, "maxTokens": 32_000}, BEDROCK_FIELDS: ADAPTIVE},
            {"temperature": 0, "reasoning_effort": "low"},
            "refuses temperature",
        ),
        ("xai:grok-4.7", {"stop": ["END"]}, {"stop": "END"}, "refuses stop"),
        ("together:m", {}, {"top_k": 5}, "this host takes it"),
        ("bedrock:qwen.qwen3-32b", {"outputConfig": {"effort": "low"}}, {"reasoning_effort": "low"}, BEDROCK_FIELDS),
        ("bedrock:moonshotai.kimi-k2.5", {"outputConfig": {"effort": "low"}}, {"reasoning_effort": "low"}, "if any"),
    ],
)
def test_a_corrected_setting_is_explained(tmp_path, name, old_fields, settings, why):
    _, _, explanation = mismatch(tmp_path, name, old_fields, **settings).partition(BLAME)
    assert why in explanation


@pytest.mark.parametrize(
    ("name", "old_fields", "settings"),
    [
        ("openai:gpt-6.3-astra", {"reasoning": {"effort": "high"}}, {"reasoning_effort": "low"}),
        ("openai:gpt-5.4", {"temperature": 0}, {}),
        ("groq:m", {"stop": ["END"]}, {}),
    ],
)
def test_a_setting_that_the_user_changed_is_not_blamed_on_toolcall(tmp_path, name, old_fields, settings):
    assert BLAME not in mismatch(tmp_path, name, old_fields, **settings)
