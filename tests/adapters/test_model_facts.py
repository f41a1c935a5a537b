"""What is sent to particular models, and where."""

import json

import pytest

from toolcall import AIMessage, HumanMessage, ToolMessage, get_adapter, init_chat_model
from toolcall.testing import FakeProvider, recording

from .wires import build, call, definition

pytestmark = pytest.mark.filterwarnings("ignore::toolcall.errors.AdjustmentWarning")

PAY = definition({"type": "object", "properties": {}})
PDF = {"type": "file", "base64": "JVBERi0xLjQK", "mime_type": "application/pdf"}
ASKED = AIMessage(tool_calls=[call("call_1")])
CLAUDE_ON_BEDROCK = "bedrock:us.anthropic.claude-sonnet-5-5"


def sent(target, **options):
    body, _ = build(target, **options)
    return json.dumps(body)


@pytest.mark.parametrize(
    ("target", "asked", "expected"),
    [
        ("anthropic:claude-opus-5-5", "none", '"effort": "low"'),
        ("anthropic:claude-sonnet-5-5", "none", '"between_tools"'),
        ("anthropic:claude-haiku-5-5", "none", '"disabled"'),
        ("anthropic:claude-sonnet-4-6", "xhigh", '"effort": "max"'),
        ("anthropic:claude-haiku-4-5-20251001", "minimal", '"budget_tokens": 1024'),
        ("bedrock:us.anthropic.claude-fable-5-1-v1:0", "none", '"effort": "low"'),
        ("bedrock:us.openai.gpt-6-luna", "none", '"outputConfig": {"effort": "none"}'),
        ("bedrock:us.openai.gpt-6.1-sol", "none", '"outputConfig": {"effort": "low"}'),
        ("bedrock:us.xai.grok-4.7", "high", '"outputConfig": {"effort": "high"}'),
        ("bedrock:us.zai.glm-5.3", "max", '"outputConfig": {"effort": "max"}'),
        ("bedrock:us.moonshotai.kimi-k3", "low", '"outputConfig": {"effort": "low"}'),
        ("bedrock:zai.glm-5", "low", '{"reasoning_effort": "high"}'),
        ("bedrock:deepseek.v3.2", "none", '{"reasoning_effort": "none"}'),
        ("bedrock:us.amazon.ergo-1.0", "low", '{"reasoning": {"effort": "low"}}'),
        ("azure:gpt-5-prod", "low", '"low"'),
        ("azure:gpt-5.4-production", "none", '"none"'),
        ("azure:gpt-5-chatbot", "low", '"low"'),
        ("azure:gpt-5.2-chatbot", "high", '"high"'),
        ("bedrock:openai.gpt-oss-120b-1:0", "none", '{"reasoning_effort": "low"}'),
        ("openai:gpt-6.3-astra", "none", '"effort": "low"'),
        ("openai:gpt-6.1-terra", "none", '"effort": "none"'),
        ("openai:gpt-6.1-terra", "max", '"effort": "max"'),
        ("openai-chat:gpt-6.1-terra", "max", '"xhigh"'),
        ("openai:gpt-5.5-pro", "low", '"medium"'),
        ("openai:gpt-5-mini", "none", '"minimal"'),
        ("gemini:gemini-4-neon", "max", '"XHIGH"'),
        ("gemini:gemini-3.8-flash", "minimal", '"LOW"'),
        ("gemini:gemini-3.5-flash-lite", "none", '"MINIMAL"'),
        ("gemini:gemini-2.5-pro", "none", '"thinkingBudget": 512'),
        ("gemini:gemini-2.5-flash", "none", '"thinkingBudget": 0'),
        ("mistral:mistral-medium-latest", "low", '"high"'),
        ("mistral:mistral-large-latest", "none", '"low"'),
        ("xai:grok-4.6", "none", '"low"'),
        ("groq:openai/gpt-oss-120b", "max", '"high"'),
        ("moonshot:kimi-k3", "none", '"reasoning_effort": "low"'),
        ("moonshot:kimi-k2.6", "none", '"thinking": {"type": "disabled"}'),
        ("zai:glm-5.3", "medium", '"reasoning_effort": "high"'),
        ("zai:glm-5.2", "low", '"thinking": {"type": "enabled"}, "reasoning_effort": "low"'),
    ],
)
def test_the_level_that_is_sent(target, asked, expected):
    assert expected in sent(target, reasoning_effort=asked)


@pytest.mark.parametrize(
    ("target", "settings", "field"),
    [
        ("openai:gpt-5.5", {"temperature": 0}, "temperature"),
        ("openai:gpt-6.3-astra", {"temperature": 0, "reasoning_effort": "none"}, "temperature"),
        ("openai-chat:gpt-6-luna", {"stop": "END"}, "stop"),
        ("xai:grok-4.7", {"stop": "END"}, "stop"),
        ("bedrock:us.xai.grok-4.6", {"top_p": 0.5}, "topP"),
        ("bedrock:us.openai.gpt-6.1-sol", {"stop": "END"}, "stop"),
        ("bedrock:us.anthropic.claude-sonnet-4-6", {"temperature": 0, "top_p": 0.9}, "topP"),
        ("bedrock:us.anthropic.claude-sonnet-4-6", {"temperature": 0, "reasoning_effort": "low"}, "temperature"),
        ("bedrock:us.anthropic.claude-sonnet-4-6", {"top_p": 0.9, "reasoning_effort": "low"}, "topP"),
        (CLAUDE_ON_BEDROCK, {"top_k": 5}, "top_k"),
        ("moonshot:kimi-k2.6", {"reasoning_effort": "none"}, "reasoning_effort"),
        ("moonshot:kimi-k3", {"temperature": 0}, "temperature"),
        ("zai:glm-4.7", {"reasoning_effort": "high"}, "reasoning_effort"),
        ("groq:qwen/qwen3-32b", {"reasoning_effort": "high"}, "reasoning_effort"),
        ("mistral:mistral-small-2506", {"reasoning_effort": "high"}, "reasoning_effort"),
        ("anthropic:claude-sonnet-5-5", {"prompt_cache": False}, "cache_control"),
        ("bedrock:us.anthropic.claude-fable-5-2", {"response_format": PAY["parameters"]}, "outputConfig"),
    ],
)
def test_what_a_model_refuses_is_left_out(target, settings, field):
    assert field not in sent(target, **settings)


@pytest.mark.parametrize(
    ("target", "settings", "expected"),
    [
        ("openai:gpt-5.5", {"temperature": 0, "reasoning_effort": "none"}, '"temperature": 0'),
        ("bedrock:us.anthropic.claude-sonnet-4-6", {"top_p": 0.9}, '"topP": 0.9'),
        ("bedrock:us.anthropic.claude-sonnet-4-6", {"temperature": 1, "reasoning_effort": "low"}, '"temperature": 1'),
        ("bedrock:us.anthropic.claude-sonnet-4-6", {"top_p": 0.95, "reasoning_effort": "low"}, '"topP": 0.95'),
        ("bedrock:us.anthropic.claude-sonnet-4-6", {"top_k": 5}, '"additionalModelRequestFields": {"top_k": 5}'),
        ("bedrock:us.amazon.nova-pro-v1:0", {"top_k": 5}, '{"inferenceConfig": {"topK": 5}}'),
        ("xai:grok-4.20-0309-non-reasoning", {"stop": "END"}, '"END"'),
        *[(f"{host}:m", {"top_k": 5}, '"top_k": 5') for host in ("vllm", "llamacpp", "together", "fireworks")],
        ("openrouter:a/b", {"top_k": 5}, '"top_k": 5'),
    ],
)
def test_what_a_model_takes_is_sent(target, settings, expected):
    assert expected in sent(target, **settings)


def test_a_place_for_the_effort_says_that_the_model_takes_one():
    profile = {"settings": {"reasoning_effort": "reasoning_effort"}}
    body = get_adapter("azure").build_request("gpt-4-really-newer", "Hi", reasoning_effort="low", profile=profile)
    assert body["reasoning_effort"] == "low"


@pytest.mark.parametrize(
    ("target", "size"),
    [
        ("anthropic:claude-sonnet-4-6", 1_000_000),
        ("anthropic:claude-haiku-4-5", 200_000),
        ("bedrock:global.anthropic.claude-opus-4-6-v1", 1_000_000),
        ("bedrock:us.anthropic.claude-sonnet-4-20250514-v1:0", 200_000),
        ("openrouter:anthropic/claude-opus-5.5", 1_000_000),
        ("openai:gpt-6.1-sol", 922_000),
        ("openai:gpt-5.4-mini", 272_000),
        ("azure:gpt-35-turbo", 16_385),
        ("mistral:mistral-large-latest", 1_048_576),
        ("cohere:command-a-03-2025", 256_000),
        ("kimi-k3", 1_048_576),
        ("glm-5.3", 1_000_000),
        ("azure:my-deployment", None),
    ],
)
def test_context_size(target, size):
    assert init_chat_model(target).profile.max_input_tokens == size


@pytest.mark.parametrize(
    ("newer", "newest"),
    [
        ("anthropic:claude-opus-6", "anthropic:claude-opus-5-6"),
        ("anthropic:claude-sonnet-5-10", "anthropic:claude-sonnet-5-6"),
        ("anthropic:claude-haiku-6-20270301", "anthropic:claude-haiku-5-5"),
        ("bedrock:us.anthropic.claude-fable-6-v1:0", "bedrock:us.anthropic.claude-fable-5-2"),
        ("openai:gpt-10", "openai:gpt-6.3-astra"),
        ("openai-chat:gpt-7-astra", "openai-chat:gpt-6.3-astra"),
        ("openai-chat:gpt-6.4-terra", "openai-chat:gpt-6.1-terra"),
        ("gemini:gemini-10-pro", "gemini:gemini-4-carbon"),
        ("mistral:mistral-large-5", "mistral:mistral-large-4"),
        ("xai:grok-5", "xai:grok-4.7"),
        ("moonshot:kimi-k4", "moonshot:kimi-k3"),
        ("zai:glm-6", "zai:glm-5.4"),
    ],
)
def test_an_unknown_model_inherits_from_the_newest_of_its_family(newer, newest):
    assert vars(init_chat_model(newer).profile) == vars(init_chat_model(newest).profile)


def test_claude_on_bedrock_gets_a_results_document_inside_the_result():
    body, _ = build(CLAUDE_ON_BEDROCK, ["Go", ASKED, ToolMessage([PDF], tool_call_id="call_1")], [PAY])
    (result,) = body["messages"][-1]["content"]
    assert "document" in result["toolResult"]["content"][0]


@pytest.mark.parametrize(
    "ending",
    [
        [ToolMessage([PDF], tool_call_id="call_1", status="error")],
        [ToolMessage("Paid.", tool_call_id="call_1"), HumanMessage([PDF])],
    ],
)
def test_claude_on_bedrock_gets_any_other_document_in_a_later_turn(ending):
    body, _ = build(CLAUDE_ON_BEDROCK, ["Go", ASKED, *ending], [PAY])
    assert [message["role"] for message in body["messages"][-3:]] == ["user", "assistant", "user"]
    assert any("document" in block for block in body["messages"][-1]["content"])


@pytest.mark.parametrize(
    ("target", "settings", "wire"),
    [
        ("azure:gpt-6.3-astra", {"tools": [PAY]}, "openai-responses"),
        ("azure:gpt-6.3-astra", {"tools": [PAY], "reasoning_effort": "none"}, "openai-responses"),
        ("azure:gpt-7", {"tools": [PAY]}, "openai-responses"),
        ("azure:gpt-5.5", {"tools": [PAY], "reasoning_effort": "low"}, "openai-responses"),
        ("azure:gpt-5.5", {"tools": [PAY]}, "openai-chat"),
        ("azure:gpt-6-luna", {"tools": [PAY], "reasoning_effort": "none"}, "openai-chat"),
        ("azure:gpt-6.3-astra", {}, "openai-chat"),
        ("azure:gpt-5.3-codex", {}, "openai-responses"),
        ("azure:gpt-5-pro", {"tools": [PAY]}, "openai-responses"),
        ("azure:gpt-5-prod", {"tools": [PAY]}, "openai-chat"),
        ("azure:gpt-5.4-prod", {"tools": [PAY]}, "openai-chat"),
        ("azure:billing", {"tools": [PAY]}, "openai-chat"),
        ("azure-chat:billing", {"tools": [PAY]}, "openai-chat"),
        ("azure-responses:billing", {}, "openai-responses"),
    ],
)
def test_azures_wire(target, settings, wire):
    with FakeProvider(["Done."]) as fake:
        model = fake.model(target, max_tokens=99)
        if "tools" in settings:
            model = model.bind_tools(settings["tools"])
        reply = model.invoke("Hi", reasoning_effort=settings.get("reasoning_effort"))
    assert reply.text == "Done."
    assert [request.wire for request in fake.requests] == [wire]


def test_an_azure_conversation_crosses_between_the_wires_and_replays(tmp_path):
    def converse(model):
        asked = sum(model.bind_tools([PAY]).stream("Pay."))
        result = ToolMessage("Paid.", tool_call_id=asked.tool_calls[0]["id"])
        return model.invoke(["Pay.", asked, result]).text

    thought = {"type": "reasoning", "reasoning": "It is due."}
    with FakeProvider([AIMessage([thought], tool_calls=[call("call_1")]), "Done."]) as fake:
        model = fake.model("azure:gpt-6.1-sol")
        with recording(tmp_path / "azure.json", "record"):
            converse(model)
    assert [request.wire for request in fake.requests] == ["openai-responses", "openai-chat"]
    with recording(tmp_path / "azure.json", "replay"):
        assert converse(model) == "Done."


def test_azures_chat_builder_names_the_prefix_that_takes_the_tools():
    with pytest.raises(ValueError, match=r"azure-responses:gpt-6\.1-sol"):
        get_adapter("azure").build_request("gpt-6.1-sol", "Hi", [PAY])


@pytest.mark.parametrize(
    ("prefix", "given", "path"),
    [
        ("groq", "", "/openai/v1"),
        ("groq", "/gateway/", "/gateway/openai/v1"),
        ("groq", "/openai/v1", "/openai/v1"),
        ("cerebras", "", "/v1"),
        ("together", "", "/v1"),
        ("fireworks", "/inference", "/inference/v1"),
        ("deepseek", "", ""),
    ],
)
def test_a_url_variable_means_what_it_does_in_the_vendors_sdk(prefix, given, path, monkeypatch):
    with FakeProvider(["Done."]) as fake:
        monkeypatch.setenv(f"{prefix.upper()}_BASE_URL", fake.url + given)
        init_chat_model(f"{prefix}:m", api_key="test").invoke("Hi")
    assert fake.requests[0].path == f"{path}/chat/completions"


@pytest.mark.parametrize("model", ["gpt-5.4", "gpt-5.5", "gpt-5.6-terra"])
def test_stop_is_kept_where_no_refusal_is_established(model):
    assert get_adapter("openai-chat").build_request(model, "Hi", stop="END")["stop"] == ["END"]


@pytest.mark.filterwarnings("ignore::toolcall.errors.AdjustmentWarning")
def test_ergo_gets_no_sampling_and_no_stop():
    settings = {"temperature": 0, "top_p": 0.5, "stop": "END", "max_tokens": 50}
    body = get_adapter("bedrock").build_request("us.amazon.ergo-1.0", "Hi", **settings)
    assert body["inferenceConfig"] == {"maxTokens": 50}
