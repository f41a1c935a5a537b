"""Amazon Bedrock, and how each vendor's models behave on it."""

from toolcall.wire import Provider

from . import anthropic, mistral, openai
from .common import NO_SAMPLING, Facts, Family
from .wires import BedrockFacts

_BASIC_TOOL_USE = Facts(
    tool_choices=(),
    strict=None,
    user_after_results=False,
    wire=BedrockFacts(result_status=False),
)
_NOVA = Facts(
    tool_name="[A-Za-z][A-Za-z0-9_]{0,63}",
    inline_refs=True,
    strict=None,
    result_media="image/.*",
    wire=BedrockFacts(cache_marks=True),
)
_CLAUDE = Facts(
    max_input_tokens=200_000,
    parameter_name=anthropic.PARAMETER_NAME,
    structured_output=True,
    result_media="image/.*",
    settings={"reasoning_effort": ""},
    reasoning_levels=anthropic.ADAPTIVE_LEVELS,
    defaults={"max_tokens": 32_000},
    while_reasoning=NO_SAMPLING | Facts(tool_choices=()),
    wire=BedrockFacts(claude=True, cache_marks=True),
)

_MODELS: list[Family] = [
    (r"meta\.|mistral\.|cohere\.|ai21\.|deepseek\.|writer\.", _BASIC_TOOL_USE),
    (r"mistral\.", Facts(tool_choices=("any",), call_id=mistral.CALL_ID)),
    (r"nova", _NOVA),
    (r"claude", _CLAUDE),
    *anthropic.CLAUDE_MODELS,
    (r"claude-(opus-4-[7-9]|[a-z]+-[5-9])(?!\d)", NO_SAMPLING),
    (anthropic.UNFORCED_MODELS, Facts(tool_choices=())),
    openai.GPT_OSS,
]

PROVIDER = Provider(
    "bedrock",
    "toolcall.adapters.bedrock:BedrockAdapter",
    "toolcall.adapters.transports.bedrock:BedrockTransport",
    key_env=("AWS_BEARER_TOKEN_BEDROCK",),
    needs_key=False,
    models=_MODELS,
    # Finds "anthropic" in "us.anthropic.claude-sonnet-4-5", and in an ARN that ends with it.
    vendor=r"(?:^|[./])([a-z0-9]+)\.[a-z][a-z0-9]*(?:-|\.\d|$)",
    aliases=("bedrock_converse",),
)
