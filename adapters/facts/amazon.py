"""Amazon Bedrock, and how each vendor's models behave on it."""

import re

from toolcall.wire import Provider
from toolcall.wire.families import Family, Lineage, ModelFacts

from . import anthropic, mistral, moonshot, openai, xai, zai
from .common import NO_REASONING, NO_SAMPLING, NO_STOP, Facts, levels, sized
from .sources import PYDANTIC_AI, REPORTS
from .wires import BedrockFacts

_SOURCE = f"AWS's model cards; {PYDANTIC_AI}"

DOCUMENT_FORMATS = {
    "application/pdf": "pdf",
    "application/msword": "doc",
    "application/vnd.ms-excel": "xls",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": "docx",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": "xlsx",
}
IMAGES = "image/(png|jpeg|gif|webp)"
IMAGES_AND_DOCUMENTS = "|".join([IMAGES, *map(re.escape, DOCUMENT_FORMATS)])

# Where a request holds the fields that only one vendor's models know.
_OWN_FIELDS = "additionalModelRequestFields"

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
    settings={"top_k": f"{_OWN_FIELDS}.inferenceConfig.topK"},
    wire=BedrockFacts(cache_marks=True),
)
_CLAUDE = Facts(
    max_input_tokens=200_000,
    parameter_name=anthropic.PARAMETER_NAME,
    structured_output=True,
    result_media=IMAGES_AND_DOCUMENTS,
    settings={"reasoning_effort": "", "top_k": f"{_OWN_FIELDS}.top_k"},
    reasoning_levels=anthropic.ADAPTIVE_LEVELS,
    defaults={"max_tokens": 32_000},
    while_reasoning=NO_SAMPLING | Facts(tool_choices=()),
    wire=BedrockFacts(claude=True, cache_marks=True, documents_beside_results=False),
)
# Users' probes of October and November 2026 found `outputConfig.effort` taken by GPT-6, Grok 4.7, Kimi K3 and GLM-5.3,
# and refused by Nova and the older open-weights models. Some of those have a field of their own.
_FLAT_EFFORT = Facts(settings={"reasoning_effort": f"{_OWN_FIELDS}.reasoning_effort"})
_QWEN_EFFORT = Facts(
    settings={"reasoning_effort": f"{_OWN_FIELDS}.reasoning_config"},
    reasoning_levels=("none", *levels("low", "high")),
)
_ON_OR_OFF = _FLAT_EFFORT | Facts(reasoning_levels=("none", "high"))
_TAKE_NO_EFFORT = (
    r"amazon\.nova-(micro|lite|pro|2-lite)|kimi-k2|gemma-3|minimax-m2|nemotron|qwen3-coder"
    r"|mistral\.(pixtral|magistral|ministral)"
)

_ERGO = Facts(
    settings={"temperature": None, "top_p": None, "stop": None, "reasoning_effort": f"{_OWN_FIELDS}.reasoning.effort"}
)

_GPT = r"openai\.gpt-(?!oss)"
_GROK = r"xai\.grok"
_REFUSE_STOP = (
    r"(openai|xai|qwen|zai|moonshot|moonshotai|minimax|nvidia|google)\.|deepseek\.v3\.2|palmyra-vision"
    r"|mistral\.(devstral|magistral|ministral-3|mistral-large-3|voxtral)"
)

_CONTEXTS = Lineage(
    prefix="",
    families=[
        sized(r"nova-(premier|2)", 1_000_000, heirs=r"nova-\d"),
        sized(r"nova-(pro|lite)", 300_000),
        sized(r"nova-micro|meta\.llama3-[1-3]-|deepseek\.r1|palmyra-x[45]|pixtral-large", 128_000),
        sized(r"amazon\.ergo-1|meta\.llama4", 1_000_000, heirs=r"amazon\.ergo"),
        sized(r"mistral\.(mistral-large-3|devstral-2)", 256_000),
    ],
)


def _without_choice_of_none(facts: Facts) -> Facts:
    """Converse has no way to say "none", so a model that cannot be forced is left with no choice at all."""
    if "tool_choices" not in facts:
        return facts
    return facts | Facts(tool_choices=[choice for choice in facts["tool_choices"] if choice != "none"])


_MODELS: list[ModelFacts] = [
    _CONTEXTS,
    Family(r"meta\.|mistral\.|cohere\.|ai21\.|deepseek\.|writer\.", _BASIC_TOOL_USE, _SOURCE),
    Family(r"mistral\.", Facts(tool_choices=("any",), call_id=mistral.CALL_ID), _SOURCE),
    Family(r"nova", _NOVA, _SOURCE),
    Family(r"claude", _CLAUDE, _SOURCE),
    anthropic.CLAUDE.adapted(_without_choice_of_none),
    Family(r"claude-(fable|opus-4-1(?!\d))", Facts(strict=None, structured_output=False), _SOURCE),
    openai.GPT.only("max_input_tokens", "reasoning_levels").after(r"openai\."),
    Family(_GPT, Facts(media=IMAGES), _SOURCE),
    xai.GROK.only("max_input_tokens").after(r"xai\."),
    Family(_GROK, Facts(reasoning_levels=levels("low", "xhigh")), _SOURCE),
    Family(f"{_GPT}|{_GROK}", NO_SAMPLING, _SOURCE),
    Family(r"amazon\.ergo", _ERGO, "the release notes of Vercel's AI SDK for Bedrock, 4.0.222"),
    openai.GPT_OSS,
    openai.GPT_OSS_LEVELS,
    Family(r"gpt-oss", _FLAT_EFFORT, _SOURCE),
    Family(r"deepseek\.v3\.2|zai\.glm-(4\.7|5(?![.\d]))", _ON_OR_OFF, _SOURCE),
    Family(_TAKE_NO_EFFORT, NO_REASONING, REPORTS),
    Family(r"kimi-k3", Facts(settings={"temperature": None}), REPORTS),
    Family(r"qwen\.qwen3(?!-coder)", _QWEN_EFFORT, _SOURCE),
    moonshot.KIMI.only("max_input_tokens").after(r"moonshot(ai)?\."),
    zai.GLM.only("max_input_tokens").after(r"zai\."),
    Family(_REFUSE_STOP, NO_STOP, _SOURCE),
]

PROVIDER = Provider(
    "bedrock",
    "toolcall.adapters.bedrock:BedrockAdapter",
    "toolcall.adapters.transports.bedrock:BedrockTransport",
    key_env=("AWS_BEARER_TOKEN_BEDROCK",),
    needs_key=False,
    models=_MODELS,
    # Finds "anthropic" in "us.anthropic.claude-sonnet-5-6", and in an ARN that ends with it.
    vendor=r"(?:^|[./])([a-z0-9]+)\.[a-z][a-z0-9]*(?:-|\.\d|$)",
    aliases=("bedrock_converse",),
)
