"""OpenRouter, a compatible host that passes each request on to the model's vendor."""

from toolcall.wire.families import Family

from . import anthropic, deepseek, google, mistral, moonshot, openai, xai, zai
from .common import NEVER_FORCED, TOP_K, Facts
from .compatible import compatible_host
from .sources import PYDANTIC_AI
from .wires import ChatFacts

_CLAUDE = Facts(
    parameter_name=anthropic.PARAMETER_NAME,
    strict=anthropic.STRICT,
    while_reasoning=NEVER_FORCED,  # Forcing a tool would silently turn reasoning off.
    wire=ChatFacts(cache_marks=True),
)

PROVIDER = compatible_host(
    "openrouter",
    "https://openrouter.ai/api/v1",
    facts=TOP_K | Facts(media="image/.*|application/pdf", media_urls=".*", provider_tools="openrouter:.*"),
    models=[
        Family("^anthropic/", _CLAUDE, PYDANTIC_AI),
        # OpenRouter itself fits reasoning levels and settings to each model.
        anthropic.CLAUDE.only("max_input_tokens", "tool_choices"),
        openai.GPT.only("max_input_tokens").after("^openai/"),
        google.GEMINI.only("max_input_tokens"),
        xai.GROK.only("max_input_tokens").after("^x-ai/"),
        xai.RESERVED_NAME,
        deepseek.DEEPSEEK.after("^deepseek/"),
        moonshot.KIMI.only("max_input_tokens").after("^moonshotai/"),
        zai.GLM.only("max_input_tokens").after("^z-ai/"),
        Family("^mistralai/", Facts(call_id=mistral.CALL_ID, user_after_results=False), "mistral-common's validator"),
    ],
    vendor="^([^/]+)/",
)
