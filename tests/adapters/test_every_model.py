"""What is sent to every model in the SDKs' lists passes the fake provider's rules, which are written apart."""

import re
from functools import cache

import pytest
from openai.types import ChatModel

from toolcall import AIMessage, ToolMessage, convert_to_messages, get_adapter
from toolcall.adapters import fakes
from toolcall.tools.forms import as_tools

from .sdk_models import CLAUDE, GOOGLE, GPT, names_in
from .wires import call, definition

LEVELS = (None, "none", "minimal", "low", "medium", "high", "xhigh", "max")
CHOICES = ("auto", "any", "none", "pay")
SETTINGS = {"temperature": 0, "top_p": 0.9, "top_k": 5, "max_tokens": 4000, "stop": "END", "seed": 1}
TOOLS = as_tools([definition({"type": "object", "properties": {}})])
QUESTION = convert_to_messages("Pay.")
HISTORY = [*QUESTION, AIMessage(tool_calls=[call("call_1")]), ToolMessage("Paid.", tool_call_id="call_1")]
NOT_FOR_CHAT = "tts|transcribe|lyria|omni"
GPT_ON_CHAT = names_in(ChatModel)
GEMINI = [name for name in GOOGLE if not re.search(NOT_FOR_CHAT, name)]
LISTED = {
    "anthropic:": CLAUDE,
    "bedrock:us.anthropic.": CLAUDE,
    "openai:": GPT,
    "azure:": GPT,
    "openai-chat:": GPT_ON_CHAT,
    "bedrock:us.openai.": [name for name in GPT_ON_CHAT if re.match(r"gpt-(5\.6|6)", name)],
    "gemini:": GEMINI,
    "vertex:": GEMINI,
}
# No installed SDK lists these providers' models, so here is one of each kind that has rules.
UNLISTED = {
    "mistral:": ["mistral-large-latest", "mistral-medium-latest", "magistral-small-latest", "codestral-latest"],
    "mistral:zai-": ["glm-5-3"],
    "mistral:deepseek-": ["v4-1-flash-1017"],
    "cohere:": ["command-a-plus", "command-a-03-2025", "command-a-reasoning-08-2025", "command-r-plus-08-2024"],
    "bedrock:": [
        "us.amazon.nova-2-lite-v1:0",
        "us.meta.llama4-maverick-17b-instruct-v1:0",
        "us.xai.grok-4.6",
        "deepseek.v3.2",
        "google.gemma-3-27b-it",
        "minimax.minimax-m2",
        "mistral.mistral-large-2407-v1:0",
        "mistral.mistral-large-3-675b-instruct",
        "moonshotai.kimi-k2.5",
        "us.moonshotai.kimi-k3",
        "nvidia.nemotron-nano-12b-v2",
        "openai.gpt-oss-120b-1:0",
        "qwen.qwen3-32b-v1:0",
        "writer.palmyra-x5-v1:0",
        "zai.glm-5.3",
    ],
    "cerebras:": ["gpt-oss-120b", "kimi-k3", "zai-glm-5.3"],
    "deepseek:": ["deepseek-chat", "deepseek-v4-flash"],
    "groq:": ["openai/gpt-oss-120b", "qwen/qwen3-32b"],
    "moonshot:": ["kimi-k2.5", "kimi-k2.6", "kimi-k2.7-code", "kimi-k3"],
    "together:": ["deepseek-ai/DeepSeek-V4-Pro"],
    "xai:": ["grok-4.3", "grok-4.7", "grok-4.20-0309-non-reasoning"],
    "zai:": ["glm-5.2", "glm-5.3"],
}
MODELS = [start + name for start, names in (LISTED | UNLISTED).items() for name in names]


@cache
def adapter_and_profile(prefix, model):
    adapter = get_adapter(prefix)
    return adapter, adapter.provider.profile(adapter.profile, model)


def violations(target, tools, **options):
    """Why the provider would refuse the request that a model call builds."""
    prefix, _, model = target.partition(":")
    options["tools"] = tools
    adapter, profile = adapter_and_profile(prefix, model)
    adapter, profile = adapter_and_profile(adapter.route(options, profile).provider.name, model)
    prompt = adapter.prepare(model, profile, HISTORY if tools else QUESTION, options, stream=False)
    body = adapter.body(prompt)
    host = prefix if prefix in (*fakes.HOSTS, "azure", "vertex") else ""
    return fakes.violations(adapter.wire, body, model, host=host)


def needs_responses(target, level):
    """Whether the rules say that no tool can be sent to `target` at this level."""
    if not target.startswith("openai-chat:"):
        return False
    tools = [{"type": "function", "function": {"name": "pay"}}]
    found = violations(target, (), reasoning_effort=level, extra_body={"tools": tools})
    return "use /v1/responses" in " ".join(found)


@pytest.mark.parametrize("start", LISTED)
def test_the_sdks_list_is_found(start):
    assert len(LISTED[start]) >= 5


@pytest.mark.parametrize("model", sorted(set(GPT) - set(GPT_ON_CHAT)))
def test_azure_uses_responses_for_a_model_that_is_listed_only_there(model):
    adapter, profile = adapter_and_profile("azure", model)
    assert adapter.route({}, profile).wire == "openai-responses"


@pytest.mark.parametrize("target", MODELS)
def test_every_level_and_choice_is_accepted(target):
    refused = {}
    for level in LEVELS:
        if needs_responses(target, level):
            with pytest.raises(ValueError, match="refuses tools on Chat Completions"):
                violations(target, TOOLS, reasoning_effort=level)
            continue
        for choice in CHOICES:
            if found := violations(target, TOOLS, reasoning_effort=level, tool_choice=choice):
                refused[level, choice] = found
    assert refused == {}


@pytest.mark.parametrize("target", MODELS)
def test_the_common_settings_are_accepted_at_every_level(target):
    refused = {}
    for level in LEVELS:
        if found := violations(target, (), reasoning_effort=level, **SETTINGS):
            refused[level] = found
    assert refused == {}
