"""Each model's own rules refuse a bad request and accept its neighbour. The requests are written here, not recorded."""

import pytest

from toolcall import ProviderError
from toolcall.testing import FakeProvider

from .test_rules import ANTHROPIC, BEDROCK, CHAT, COHERE, GEMINI, ID, MISTRAL, RESPONSES, call, h, judge, result, turn

NAMED = {"type": "function", "function": {"name": "f"}}
DISABLED = {"type": "disabled"}
ADAPTIVE = {"type": "adaptive"}
OLD_VERSION = {"anthropic-version": "2023-06-01"}
DOCUMENT = {"document": {"format": "pdf", "name": "a", "source": {"bytes": "AA=="}}}
IMAGE = {"image": {"format": "png", "source": {"bytes": "AA=="}}}


def row(wire, words, refuses, accepts, **request):
    """The model `refuses` gives a reason that holds `words`, and the model `accepts` takes the same request."""
    return pytest.param(wire, words, refuses, accepts, request, id=f"{refuses}: {words}")


def openai_rows():
    for level, refuses, accepts in [
        ("none", "gpt-6.3-astra", "gpt-6-luna"),
        ("none", "gpt-6.1-sol", "gpt-6-sol"),
        ("none", "gpt-5", "gpt-5.1"),
        ("minimal", "gpt-5.6-terra", "gpt-5-mini"),
        ("low", "gpt-5.5-pro", "gpt-5.5"),
        ("high", "gpt-5.2-chat-latest", "gpt-5-pro"),
        ("xhigh", "o3", "gpt-5.2"),
        ("max", "gpt-5.5", "gpt-5.6-sol"),
    ]:
        yield row(RESPONSES, f"does not support '{level}'", refuses, accepts, reasoning={"effort": level})
    yield row(RESPONSES, "'reasoning.effort' is not supported", "gpt-4.1", "gpt-5", reasoning={"effort": "low"})
    yield row(RESPONSES, "'temperature' is not supported", "gpt-5.5", "gpt-5.4", temperature=0)
    yield row(CHAT, "'high', and 'xhigh'.", "gpt-6-luna", "qwen3", reasoning_effort="max", names=())
    yield row(CHAT, "'presence_penalty' is not supported", "o3", "gpt-4.1", presence_penalty=1)
    yield row(CHAT, "'stop' is not supported", "gpt-6-luna", "gpt-4.1", stop=["END"], names=())
    yield row(CHAT, "use /v1/responses", "gpt-6.1-sol", "gpt-5.5", host="azure")
    yield row(CHAT, "use /v1/responses", "gpt-5.5", "gpt-5.2", reasoning_effort="low")


def claude_rows():
    for words, refuses, accepts, fields in [
        ('"thinking.type.disabled"', "opus-5-5", "opus-5", {"thinking": DISABLED}),
        ('"thinking.type.disabled"', "fable-5", "haiku-5-5", {"thinking": DISABLED}),
        ("To turn thinking off", "sonnet-5-5", "sonnet-5", {"thinking": DISABLED}),
        ('"thinking.type.between_tools"', "sonnet-5-6", "sonnet-5-5", {"thinking": {"type": "between_tools"}}),
        ('"thinking.type.enabled"', "opus-4-7", "opus-4-6", {"thinking": {"type": "enabled", "budget_tokens": 1024}}),
        ("adaptive thinking", "haiku-4-5-20251001", "sonnet-4-6", {"thinking": ADAPTIVE}),
        ("levels: high, low, max, medium.", "sonnet-4-6", "opus-4-7", {"output_config": {"effort": "xhigh"}}),
        ("effort level 'max'", "opus-4-5", "opus-4-6", {"output_config": {"effort": "max"}}),
        ("the effort parameter", "haiku-4-5", "opus-4-5", {"output_config": {"effort": "low"}}),
        ("thinking is disabled", "opus-5", "opus-4-8", {"thinking": DISABLED, "output_config": {"effort": "max"}}),
        ("`top_k` is deprecated", "sonnet-5", "sonnet-4-6", {"top_k": 5}),
    ]:
        yield row(ANTHROPIC, words, f"claude-{refuses}", f"claude-{accepts}", headers=OLD_VERSION, **fields)
        on_bedrock = "us.anthropic.claude-{}".format
        yield row(BEDROCK, words, on_bedrock(refuses), on_bedrock(accepts), additionalModelRequestFields=fields)
    yield row(ANTHROPIC, '"any" are not supported', "claude-opus-5-6", "claude-haiku-5-5", choice={"type": "any"})


def gemini_rows():
    for words, refuses, accepts, config in [
        ("level MINIMAL", "gemini-4-neon", "gemini-helium", {"thinkingLevel": "MINIMAL"}),
        ("level MINIMAL", "gemini-3.8-flash", "gemini-3.6-flash", {"thinking_level": "minimal"}),
        ("level XHIGH", "gemini-4-argon", "gemini-4-neon", {"thinkingLevel": "XHIGH"}),
        ("level LOW", "gemini-3.1-flash-image", "gemini-3.1-flash-lite", {"thinkingLevel": "LOW"}),
        ("level is not supported", "gemini-2.5-flash", "gemini-3.5-flash", {"thinkingLevel": "LOW"}),
        ("Budget 0", "gemini-2.5-pro", "gemini-2.5-flash", {"thinkingBudget": 0}),
        ("between 512 and", "gemini-2.5-flash-lite", "gemini-2.5-flash", {"thinkingBudget": 128}),
        ("and 24576", "gemini-2.5-flash", "gemini-2.5-pro", {"thinkingBudget": 32_768}),
        ("budget is not supported", "gemma-4-31b-it", "gemini-2.5-pro", {"thinkingBudget": -1}),
        ("not enabled", "gemini-2.5-flash-image", "gemini-2.5-flash", {"thinkingBudget": 1024}),
    ]:
        yield row(GEMINI, words, refuses, accepts, history=[], generationConfig={"thinkingConfig": config})


def bedrock_rows():
    nova = "us.amazon.nova-pro-v1:0"
    claude = "us.anthropic.claude-sonnet-4-6"
    yield row(BEDROCK, "the temperature field", "us.openai.gpt-6.1-sol", nova, inferenceConfig={"temperature": 1})
    yield row(BEDROCK, "the topP field", "us.xai.grok-4.6", claude, inferenceConfig={"topP": 0.9})
    yield row(BEDROCK, "the effort field", "qwen.qwen3-32b-v1:0", "us.xai.grok-4.7", outputConfig={"effort": "low"})
    yield row(BEDROCK, "cannot both", claude, nova, inferenceConfig={"temperature": 0, "topP": 0.9})
    yield row(BEDROCK, "stopSequences", "qwen.qwen3-32b-v1:0", claude, inferenceConfig={"stopSequences": ["END"]})
    yield row(BEDROCK, "toolChoice.any", "meta.llama3-3-70b", "mistral.mistral-large-2407", choice={"any": {}})
    yield row(BEDROCK, "toolChoice.tool", "mistral.mistral-large-2407", nova, choice={"tool": {"name": "f"}})
    yield row(BEDROCK, "strict: Extra inputs", "anthropic.claude-fable-5-2", claude, tool={"strict": True})
    output = {"textFormat": {"type": "json_schema", "structure": {"jsonSchema": {"schema": "{}"}}}}
    yield row(BEDROCK, "format: Extra inputs", "anthropic.claude-fable-5-2", claude, outputConfig=output)
    for words, refuses, accepts, fields in [
        ("'none'", "us.openai.gpt-6.1-sol", "us.openai.gpt-6-sol", {"reasoning": {"effort": "none"}}),
        ("'none'", "openai.gpt-oss-120b-1:0", "qwen.qwen3-32b-v1:0", {"reasoning_effort": "none"}),
        ("'max'", "us.xai.grok-4.6", "us.openai.gpt-6-sol", {"reasoning": {"effort": "max"}}),
        ("Unknown parameter", "us.openai.gpt-6-sol", "openai.gpt-oss-120b-1:0", {"reasoning_effort": "low"}),
    ]:
        yield row(BEDROCK, words, refuses, accepts, additionalModelRequestFields=fields)
    beside = {"role": "user", "content": [*result(BEDROCK)["content"], DOCUMENT]}
    for words, refuses, accepts, answer in [
        ("not beside it", claude, nova, beside),
        ("kind image", "moonshotai.kimi-k2.5", claude, result(BEDROCK, content=[IMAGE])),
        ("kind document", "us.openai.gpt-6-sol", claude, result(BEDROCK, content=[DOCUMENT])),
        ("the status field", "writer.palmyra-x5-v1:0", nova, result(BEDROCK, status="error")),
    ]:
        yield row(BEDROCK, words, refuses, accepts, history=[call(BEDROCK), answer])


def other_rows():
    yield row(MISTRAL, "low is not supported", "mistral-medium-latest", "mistral-large-latest", reasoning_effort="low")
    yield row(MISTRAL, "none is not", "mistral-large-latest", "mistral-small-latest", reasoning_effort="none")
    yield row(MISTRAL, "not enabled", "codestral-latest", "magistral-small-latest", reasoning_effort="high")
    yield row(COHERE, "thinking is not", "command-a-03-2025", "command-a-reasoning", thinking={"type": "enabled"})
    yield row(COHERE, "tool_choice is not", "command-r-plus", "command-r7b-12-2024", choice="REQUIRED")
    for host, words, refuses, accepts, fields in [
        ("xai", "parameter stop", "grok-4.7", "grok-4.20-0309-non-reasoning", {"stop": ["END"]}),
        ("xai", "value `none`", "grok-4.6", "grok-4.3", {"reasoning_effort": "none"}),
        ("groq", "`medium`, or `high`", "openai/gpt-oss-120b", "qwen/qwen3-32b", {"reasoning_effort": "none"}),
        ("cerebras", "`high`, or `max`", "kimi-k3", "gpt-oss-120b", {"reasoning_effort": "medium"}),
        ("together", "this tool_choice", "deepseek-ai/DeepSeek-V4-Pro", "Qwen/Qwen3", {"choice": "required"}),
        ("zai", "cannot be disabled", "glm-5.3", "glm-5.2", {"thinking": DISABLED}),
        ("zai", "low, high, or max", "glm-5.3", "glm-5.2", {"reasoning_effort": "medium"}),
        ("moonshot", "invalid temperature", "kimi-k3", "moonshot-v1-8k", {"temperature": 0}),
        ("moonshot", "'none'", "kimi-k2.6", "moonshot-v1-8k", {"reasoning_effort": "none"}),
        ("moonshot", "only type=enabled", "kimi-k2.7-code", "kimi-k2.6", {"thinking": DISABLED}),
        ("moonshot", "'required' is incompatible", "kimi-k2.6", "kimi-k3", {"choice": "required"}),
        ("moonshot", "'specified' is incompatible", "kimi-k3", "moonshot-v1-8k", {"choice": NAMED}),
        ("moonshot", "reasoning_content is missing", "kimi-k2.5", "moonshot-v1-8k", {}),
    ]:
        yield row(CHAT, words, refuses, accepts, host=host, **fields)


ROWS = [*openai_rows(), *claude_rows(), *gemini_rows(), *bedrock_rows(), *other_rows()]


@pytest.mark.parametrize(("wire", "words", "refuses", "accepts", "fields"), ROWS)
def test_one_model_refuses_what_another_accepts(wire, words, refuses, accepts, fields):
    assert words in "\n".join(judge(wire, refuses, **fields))
    assert judge(wire, accepts, **fields) == []


@pytest.mark.parametrize("sampling", [{"temperature": 0}, {"top_p": 0.9}, {"top_k": 5}])
def test_claude_refuses_sampling_only_while_it_thinks(sampling):
    asked = {"model": "claude-sonnet-4-6", "headers": OLD_VERSION, **sampling}
    assert "when thinking is enabled" in judge(ANTHROPIC, thinking=ADAPTIVE, **asked)[0]
    assert judge(ANTHROPIC, thinking=DISABLED, **asked) == []


def test_a_call_from_claudes_container_needs_the_container_back():
    asked = call(ANTHROPIC)
    asked["content"][0]["caller"] = {"type": "code_execution_20260120", "tool_id": "srvtoolu_1"}
    history = h(asked, result(ANTHROPIC))
    assert "container_id is required" in judge(ANTHROPIC, **history)[0]
    assert judge(ANTHROPIC, container="container_1", **history) == []


def test_only_results_follow_claudes_open_server_call():
    search = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}
    history = [call(ANTHROPIC, ID, before=[search]), result(ANTHROPIC)]
    aside = {"role": "user", "content": "Never mind."}
    assert "open server_tool_use" in judge(ANTHROPIC, history=[*history, aside])[0]
    assert judge(ANTHROPIC, history=history) == []


def test_only_the_gemini_api_needs_a_switch_for_a_built_in_tool_beside_a_function():
    tools = [{"functionDeclarations": [{"name": "f"}]}, {"googleSearch": {}}]
    asked = {"model": "gemini-3.8-flash", "history": [], "tools": tools}
    assert "include_server_side_tool_invocations" in judge(GEMINI, **asked)[0]
    assert judge(GEMINI, toolConfig={"includeServerSideToolInvocations": True}, **asked) == []
    assert judge(GEMINI, host="vertex", **asked) == []


def test_only_vertex_lets_gemini_3_1_pro_stop_thinking():
    settings = {"thinkingConfig": {"thinkingBudget": 0}}
    asked = {"model": "gemini-3.1-pro-preview", "history": [], "generationConfig": settings}
    assert "Budget 0" in judge(GEMINI, **asked)[0]
    assert judge(GEMINI, host="vertex", **asked) == []


@pytest.mark.parametrize(("wire", "host"), [(CHAT, "moonshot"), (CHAT, "groq"), (CHAT, "vllm"), (BEDROCK, "")])
def test_kimis_own_call_ids_are_accepted(wire, host):
    assert judge(wire, "moonshotai.kimi-k2", host, history=turn(wire, "functions.f:0")) == []


def test_the_server_answers_in_the_providers_words():
    words = "'reasoning.effort' does not support 'none' with this model. Supported values are: 'low', 'medium',"
    with FakeProvider("Hello") as fake:
        model = fake.model("openai:gpt-6.3-astra", extra_body={"reasoning": {"effort": "none"}})
        with pytest.raises(ProviderError, match=words):
            model.invoke("Hi")
