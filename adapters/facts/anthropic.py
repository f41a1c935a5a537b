"""Anthropic's API, and the families of Claude, which Bedrock and OpenRouter serve too."""

from toolcall.wire import Provider, StrictRules
from toolcall.wire.families import Family, Lineage
from toolcall.wire.reasoning import LEVELS, ReasoningLevel

from .common import NEVER_FORCED, NO_SAMPLING, STRING_FORMATS, Facts, levels
from .sources import PROBES_AND_SIZES
from .wires import AnthropicFacts

STRICT = StrictRules(
    keywords=frozenset({"default", "pattern"}),
    formats=STRING_FORMATS | {"uri"},
    budget=(("tools", 20), ("optional", 24), ("union", 16)),
)

PARAMETER_NAME = "[A-Za-z0-9_.-]{1,64}"

ADAPTIVE_LEVELS: tuple[ReasoningLevel, ...] = ("none", *levels("low", "max"))

_SOURCE = f"anthropic/types/ in Anthropic's SDK; {PROBES_AND_SIZES}"

# The end of a version. A date or a host's suffix may follow it, but no further number.
_END = r"(?!\d|[.-]\d\d?(?![\da-z]))"

_ON_A_BUDGET = Facts(
    max_input_tokens=200_000,
    reasoning_levels=LEVELS,
    wire=AnthropicFacts(thinking_budget=True, binds=False),
)
_BEFORE_SCHEMAS = _ON_A_BUDGET | Facts(strict=None, structured_output=False)
_BEFORE_THINKING = _BEFORE_SCHEMAS | Facts(reasoning_levels=())
_ONE_SAMPLING_SETTING = Facts(excluded_by={"top_p": "temperature"})
_WITHOUT_XHIGH = Facts(max_input_tokens=1_000_000, reasoning_levels=("none", "low", "medium", "high", "max"))
_ADAPTIVE = NO_SAMPLING | Facts(max_input_tokens=1_000_000, reasoning_levels=ADAPTIVE_LEVELS)
_ALWAYS_THINKS = _ADAPTIVE | Facts(reasoning_levels=levels("low", "max"))
_THINKS_BETWEEN_TOOLS = _ADAPTIVE | Facts(wire=AnthropicFacts(thinking_off="between_tools"))

CLAUDE = Lineage(
    prefix="claude-",
    families=[
        Family(rf"haiku-5[.-]5{_END}", _ADAPTIVE, _SOURCE, heirs=r"haiku-([5-9]|\d\d)"),
        Family(
            rf"(opus-5[.-][56]|sonnet-5[.-]6|(fable|mythos)-5[.-][12]){_END}",
            _ALWAYS_THINKS | NEVER_FORCED,
            _SOURCE,
            heirs=r"[a-z]+-([5-9]|\d\d)",
        ),
        Family(rf"sonnet-5[.-]5{_END}", _THINKS_BETWEEN_TOOLS | NEVER_FORCED, _SOURCE),
        Family(rf"(fable|mythos)-5([.-]0)?{_END}|mythos-preview", _ALWAYS_THINKS, _SOURCE),
        Family(rf"((opus|sonnet)-5([.-]0)?|opus-4[.-][78]){_END}", _ADAPTIVE, _SOURCE, heirs=r"[a-z]+-4[.-][7-9]"),
        Family(rf"(opus|sonnet)-4[.-]6{_END}", _WITHOUT_XHIGH | _ONE_SAMPLING_SETTING, _SOURCE),
        Family(rf"(opus|sonnet|haiku)-4[.-][15]{_END}", _ON_A_BUDGET | _ONE_SAMPLING_SETTING, _SOURCE),
        Family(rf"(opus|sonnet)-4([.-]0)?{_END}|3[.-]7", _BEFORE_SCHEMAS, _SOURCE),
        Family(r"3[.-]5", _BEFORE_THINKING | Facts(defaults={"max_tokens": 8192}), _SOURCE),
        Family(r"3-(haiku|sonnet|opus)", _BEFORE_THINKING | Facts(defaults={"max_tokens": 4096}), _SOURCE),
    ],
)

# From 4.5 on. It is not among the families, as Bedrock Converse and OpenRouter have no form for it.
_DEFERS_TOOLS = Family(
    rf"claude-(mythos-preview|[a-z]+-(4[.-][5-9]{_END}|[5-9]|\d\d(?!\d)))",
    Facts(wire=AnthropicFacts(defers_tools=True)),
    "anthropic/types/tool_reference_block_param.py; Anthropic's guide to tool search",
)

PROVIDER = Provider(
    "anthropic",
    "toolcall.adapters.anthropic:AnthropicAdapter",
    "toolcall.adapters.transports.anthropic:AnthropicTransport",
    base_url="https://api.anthropic.com",
    base_url_env="ANTHROPIC_BASE_URL",
    key_env=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    facts=Facts(wire=AnthropicFacts(binds=True)),
    models=[CLAUDE, _DEFERS_TOOLS],
    bare_names="claude",
)
