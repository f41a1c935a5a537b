"""The built-in providers, and what is known of their models. Lists of models age: `profile=` overrides any of it."""

from typing import Any

from toolcall.wire import Provider

from . import strict

_Facts = dict[str, Any]
_CHAT = "toolcall.adapters.openai_chat:ChatAdapter"
_RESPONSES = "toolcall.adapters.openai_responses:ResponsesAdapter"
_TRANSPORTS = "toolcall.adapters.transports."

_NO_SAMPLING: _Facts = {"settings": {"temperature": None, "top_p": None}}
_NEVER_FORCED: _Facts = {"tool_choices": ("none",)}
_TEXT_ONLY: _Facts = {"media": "(?!)"}
_NO_REASONING: _Facts = {"settings": {"reasoning_effort": None}}
_NO_FORMAT_WITH_TOOLS: _Facts = {"structured_output_with_tools": False}
_GPT_OSS = ("gpt-oss", {"inline_refs": True, "max_input_tokens": 131_072, **_TEXT_ONLY})

_OPENAI_MODELS: list[tuple[str, _Facts]] = [
    (r"^(gpt-4o|gpt-4-turbo|chatgpt)", {"max_input_tokens": 128_000}),
    (r"^gpt-4\.1", {"max_input_tokens": 1_047_576}),
    (r"^gpt-(3|4$|4-)", {"structured_output": False}),
    (r"^(o\d|gpt-[5-9])", {"while_reasoning": _NO_SAMPLING, "max_input_tokens": 272_000}),
    (r"^(ft:)?(o\d|gpt-\d)", {"wire": {"encrypts": True}}),  # Other hosts take their reasoning back as plain text.
    (r"^(ft:)?(gpt-[34]|chatgpt)", _NO_REASONING),
    (r"^(gpt-3|gpt-4(-\d{4}|-32k|$)|o[13]-mini)", _TEXT_ONLY),
    (r"^o\d", {"max_input_tokens": 200_000}),
    (r"^(o\d|gpt-5(?!\.|-chat)|gpt-5\.([6-9]|\d-(codex|pro))|gpt-[6-9])", {"reasons_by_default": True}),
    _GPT_OSS,
]
_OPENAI_CHAT_MODELS = [
    *_OPENAI_MODELS,
    (r"^(gpt-5\.[4-9]|gpt-[6-9])", {"while_reasoning": {**_NO_SAMPLING, "wire": {"no_tools": True}}}),
    # Through this prefix, Mistral's own API is one more compatible host.
    (
        r"^((open-)?mi[sx]tral|ministral|magistral|codestral|devstral|pixtral)",
        {
            "call_id": "[A-Za-z0-9]{9}",
            "strict_turns": True,
            "system_anywhere": False,
            "user_after_results": False,
            "settings": {"max_tokens": "max_tokens", "seed": "random_seed"},
            "wire": {"stream_options": False},
        },
    ),
]
_OPENAI_CHAT: _Facts = {
    "max_tools": 128,
    "strict": strict.OPENAI,
    "strict_turns": False,
    "system_anywhere": True,
    "media": "image/(png|jpeg|gif|webp)|application/pdf|audio/(x-)?(wav|mpeg|mp3)",
    "settings": {"max_tokens": "max_completion_tokens"},
    "wire": {"file_ids": "(?!file_).*"},
}

_BUDGETED_CLAUDE = r"claude-(3|(opus|sonnet|haiku)-4(-[0-5])?(-\d{8}|@|-latest|-v\d|$))"
_UNSTRICT_CLAUDE = r"claude-(3|(opus|sonnet)-4(-0)?(-\d{8}|@|-latest|-v\d|$))"
_UNFORCED_CLAUDE = r"(opus|sonnet)-5[.-][5-9](?!\d)|(fable|mythos)-5[.-][1-9](?!\d)"
_CLAUDE_MODELS: list[tuple[str, _Facts]] = [
    (_BUDGETED_CLAUDE, {"wire": {"thinking_budget": True}}),
    (_UNSTRICT_CLAUDE, {"strict": None, "structured_output": False}),
    (r"claude-3-(?!7)", _NO_REASONING),
    (r"claude-3-5", {"defaults": {"max_tokens": 8192}}),
    (r"claude-3-(haiku|sonnet|opus)", {"defaults": {"max_tokens": 4096}}),
]
_GEMINI_MODELS: list[tuple[str, _Facts]] = [
    (
        r"gemini-[12]",
        {
            "result_media": "(?!)",
            **_NO_FORMAT_WITH_TOOLS,
            "wire": {"signatures": False, "thinking_budget": True, "mixes_tools": False},
        },
    ),
    (r"gemini-(1|2\.0)", _NO_REASONING),
]
_RESULTS_ALONE: _Facts = {"user_after_results": False, "wire": {"result_status": False}}
_BEDROCK_MODELS: list[tuple[str, _Facts]] = [
    (r"meta\.|mistral\.|cohere\.|ai21\.|deepseek\.|writer\.", {"tool_choices": (), "strict": None, **_RESULTS_ALONE}),
    (r"mistral\.", {"tool_choices": ("any",), "call_id": "[A-Za-z0-9]{9}"}),
    (
        r"nova",
        {
            "tool_name": "[A-Za-z][A-Za-z0-9_]{0,63}",
            "inline_refs": True,
            "strict": None,
            "result_media": "image/.*",
            "wire": {"cache_marks": True},
        },
    ),
    (
        r"claude",
        {
            "max_input_tokens": 200_000,
            "parameter_name": "[A-Za-z0-9_.-]{1,64}",
            "structured_output": True,
            "result_media": "image/.*",
            "settings": {"reasoning_effort": ""},
            "defaults": {"max_tokens": 32_000},
            "while_reasoning": {"tool_choices": (), **_NO_SAMPLING},
            "wire": {"claude": True, "cache_marks": True},
        },
    ),
    *_CLAUDE_MODELS,
    (r"claude-(opus-4-[7-9]|[a-z]+-[5-9])(?!\d)", _NO_SAMPLING),
    (_UNFORCED_CLAUDE, {"tool_choices": ()}),
    _GPT_OSS,
]


def _host(name: str, base_url: str | None, facts: _Facts, *models: tuple[str, _Facts], **fields: Any) -> Provider:
    """An OpenAI-compatible host."""
    fields = {"key_env": (f"{name.upper()}_API_KEY",), "base_url_env": f"{name.upper()}_BASE_URL", **fields}
    return Provider(name, _CHAT, base_url=base_url, facts=facts, models=(_GPT_OSS, *models), **fields)


_OPENAI: _Facts = {
    "base_url": "https://api.openai.com/v1",
    "base_url_env": "OPENAI_BASE_URL",
    "key_env": ("OPENAI_API_KEY",),
}

PROVIDERS = (
    Provider("openai", _RESPONSES, **_OPENAI, models=_OPENAI_MODELS, bare_names=r"gpt-(?!oss)|o\d(-|$)|chatgpt|ft:gpt"),
    Provider("openai-chat", _CHAT, **_OPENAI, facts=_OPENAI_CHAT, models=_OPENAI_CHAT_MODELS),
    Provider(
        "anthropic",
        "toolcall.adapters.anthropic:AnthropicAdapter",
        _TRANSPORTS + "anthropic:AnthropicTransport",
        base_url="https://api.anthropic.com",
        base_url_env="ANTHROPIC_BASE_URL",
        key_env=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        facts={"wire": {"binds": True}},
        models=[
            *_CLAUDE_MODELS,
            (_BUDGETED_CLAUDE, {"wire": {"binds": False}}),
            (_UNFORCED_CLAUDE, _NEVER_FORCED),
        ],
        bare_names="claude",
    ),
    Provider(
        "mistral",
        "toolcall.adapters.mistral:MistralAdapter",
        _TRANSPORTS + "mistral:MistralTransport",
        base_url="https://api.mistral.ai",
        key_env=("MISTRAL_API_KEY",),
        facts={"max_input_tokens": 128_000},
        aliases=("mistralai",),
        bare_names="(open-)?mi[sx]tral-|ministral|magistral|codestral|devstral|pixtral",
    ),
    Provider(
        "cohere",
        "toolcall.adapters.cohere:CohereAdapter",
        _TRANSPORTS + "cohere:CohereTransport",
        base_url="https://api.cohere.com",
        base_url_env="CO_API_URL",
        key_env=("CO_API_KEY", "COHERE_API_KEY"),
        facts={"max_input_tokens": 128_000},
        models=[
            (r"^command-(r|a-03|a-reasoning|a-translate)", _TEXT_ONLY),
            (r"^command-(r|a-03|a-vision|a-translate)", _NO_REASONING),
            (r"^command-r(?!7b)", {"tool_choices": ()}),
        ],
        bare_names="command",
    ),
    Provider(
        "gemini",
        "toolcall.adapters.gemini:GeminiAdapter",
        _TRANSPORTS + "google:GeminiTransport",
        base_url="https://generativelanguage.googleapis.com",
        base_url_env="GOOGLE_GEMINI_BASE_URL",
        key_env=("GOOGLE_API_KEY", "GEMINI_API_KEY"),
        models=_GEMINI_MODELS,
        aliases=("google_genai",),
        bare_names="gemini-",
    ),
    Provider(
        "vertex",
        "toolcall.adapters.gemini:GeminiAdapter",
        _TRANSPORTS + "google:VertexTransport",
        base_url_env="GOOGLE_VERTEX_BASE_URL",
        needs_key=False,
        models=[(r"gemini-[3-9]", {"wire": {"stream_arguments": True}}), *_GEMINI_MODELS],
        aliases=("google_vertexai",),
    ),
    Provider(
        "bedrock",
        "toolcall.adapters.bedrock:BedrockAdapter",
        _TRANSPORTS + "bedrock:BedrockTransport",
        key_env=("AWS_BEARER_TOKEN_BEDROCK",),
        needs_key=False,
        models=_BEDROCK_MODELS,
        vendor=r"(?:^|[./])([a-z0-9]+)\.[a-z][a-z0-9]*(?:-|\.\d|$)",
        aliases=("bedrock_converse",),
    ),
    Provider(
        "azure",
        _CHAT,
        _TRANSPORTS + "openai:AzureTransport",
        base_url_env="AZURE_OPENAI_ENDPOINT",
        key_env=("AZURE_OPENAI_API_KEY",),
        facts={**_OPENAI_CHAT, "strict": strict.OPENAI_LIKE},
        models=_OPENAI_CHAT_MODELS,
        aliases=("azure_openai",),
    ),
    _host(
        "groq",
        "https://api.groq.com/openai/v1",
        {
            "max_tools": 128,
            "provider_tools": "browser_search|code_interpreter",
            "structured_output": False,
            **_NO_FORMAT_WITH_TOOLS,
        },
        ("gpt-oss|kimi-k2|llama-4", {"structured_output": True}),
    ),
    _host(
        "fireworks",
        "https://api.fireworks.ai/inference/v1",
        {**_NO_FORMAT_WITH_TOOLS, "wire": {"body": {"context_length_exceeded_behavior": "error"}}},
    ),
    _host("together", "https://api.together.xyz/v1", _NO_FORMAT_WITH_TOOLS, ("deepseek-v4", _NEVER_FORCED)),
    _host(
        "deepseek",
        "https://api.deepseek.com",
        {
            **_TEXT_ONLY,
            "max_tools": 128,
            "strict": None,
            "parallel_switch": False,
            "structured_output": False,
            "reasons_by_default": True,
            "while_reasoning": _NEVER_FORCED,
            "wire": {"reasoning_required": "reasoning_content"},
        },
        ("deepseek-chat", {"reasons_by_default": False}),
        bare_names="deepseek-[^:/]*$",
    ),
    _host("xai", "https://api.x.ai/v1", {}, bare_names="grok-"),
    _host(
        "openrouter",
        "https://openrouter.ai/api/v1",
        {"media": "image/.*|application/pdf", "media_urls": ".*", "provider_tools": "openrouter:.*"},
        (
            "^anthropic/",
            {
                "parameter_name": "[A-Za-z0-9_.-]{1,64}",
                "strict": strict.ANTHROPIC,
                "while_reasoning": _NEVER_FORCED,  # Forcing a tool would turn reasoning off without a word.
                "wire": {"cache_marks": True},
            },
        ),
        (_UNFORCED_CLAUDE, _NEVER_FORCED),
        ("^mistralai/", {"call_id": "[A-Za-z0-9]{9}", "user_after_results": False}),
        vendor="^([^/]+)/",
    ),
    _host("cerebras", "https://api.cerebras.ai/v1", {**_NO_FORMAT_WITH_TOOLS, "strict": strict.MISTRAL}),
    _host(
        "ollama",
        "http://localhost:11434/v1",
        {"tool_choices": (), "parallel_switch": False, "strict": None, "media_urls": "(?!)", **_NO_FORMAT_WITH_TOOLS},
        ("cloud$", {"structured_output": False}),
        needs_key=False,
    ),
    _host("vllm", None, _NO_FORMAT_WITH_TOOLS, ("gpt-oss", {"tool_choices": ("none", "named")}), needs_key=False),
    _host(
        "llamacpp",
        "http://localhost:8080/v1",
        {"tool_choices": ("any",), **_NO_FORMAT_WITH_TOOLS},
        needs_key=False,
        aliases=("llama.cpp",),
    ),
)
