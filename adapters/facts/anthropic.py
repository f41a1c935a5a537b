"""Anthropic's API, and the families of Claude, which Bedrock and OpenRouter serve too."""

from collections.abc import Sequence

from toolcall.wire import Provider, StrictRules
from toolcall.wire.reasoning import LEVELS, ReasoningLevel

from .common import NEVER_FORCED, NO_REASONING, STRING_FORMATS, Facts, Family
from .wires import AnthropicFacts

STRICT = StrictRules(
    keywords=frozenset({"default", "pattern"}),
    formats=STRING_FORMATS | {"uri"},
    budget=(("tools", 20), ("optional", 24), ("union", 16)),
)

PARAMETER_NAME = "[A-Za-z0-9_.-]{1,64}"

ADAPTIVE_LEVELS: Sequence[ReasoningLevel] = ("none", "low", "medium", "high", "xhigh", "max")

# What follows the version in a model's name: a date, a host's suffix, or nothing.
_END_OF_VERSION = r"(-\d{8}|@|-latest|-v\d|$)"
_UP_TO_4_0 = rf"claude-(3|(opus|sonnet)-4(-0)?{_END_OF_VERSION})"
_UP_TO_4_5 = rf"claude-(3|(opus|sonnet|haiku)-4(-[0-5])?{_END_OF_VERSION})"

# The models that cannot be made to call a tool.
UNFORCED_MODELS = r"(opus|sonnet)-5[.-][5-9](?!\d)|(fable|mythos)-5[.-][1-9](?!\d)"

CLAUDE_MODELS: list[Family] = [
    (_UP_TO_4_5, Facts(reasoning_levels=LEVELS, wire=AnthropicFacts(thinking_budget=True))),
    (_UP_TO_4_0, Facts(strict=None, structured_output=False)),
    (r"claude-3-(?!7)", NO_REASONING),
    (r"claude-3-5", Facts(defaults={"max_tokens": 8192})),
    (r"claude-3-(haiku|sonnet|opus)", Facts(defaults={"max_tokens": 4096})),
]

PROVIDER = Provider(
    "anthropic",
    "toolcall.adapters.anthropic:AnthropicAdapter",
    "toolcall.adapters.transports.anthropic:AnthropicTransport",
    base_url="https://api.anthropic.com",
    base_url_env="ANTHROPIC_BASE_URL",
    key_env=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    facts=Facts(wire=AnthropicFacts(binds=True)),
    models=[
        *CLAUDE_MODELS,
        (_UP_TO_4_5, Facts(wire=AnthropicFacts(binds=False))),
        (UNFORCED_MODELS, NEVER_FORCED),
    ],
    bare_names="claude",
)
