"""OpenRouter, a compatible host that passes each request on to the model's vendor."""

from . import anthropic, mistral
from .common import NEVER_FORCED, Facts
from .compatible import compatible_host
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
    facts=Facts(media="image/.*|application/pdf", media_urls=".*", provider_tools="openrouter:.*"),
    models=[
        ("^anthropic/", _CLAUDE),
        (anthropic.UNFORCED_MODELS, NEVER_FORCED),
        ("^mistralai/", Facts(call_id=mistral.CALL_ID, user_after_results=False)),
    ],
    vendor="^([^/]+)/",
)
