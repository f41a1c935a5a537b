"""The types that facts are written in, and the facts that several vendors share."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from toolcall.wire import StrictRules
from toolcall.wire.families import Family
from toolcall.wire.profile import NOTHING
from toolcall.wire.reasoning import LEVELS, ReasoningLevel

from .sources import CONTEXT_SIZES
from .wires import WireFacts


class Facts(TypedDict, total=False):
    """Changes to a `Profile`, which documents each key. A mapping is changed key by key."""

    max_input_tokens: int | None
    max_tools: int | None
    tool_name: str
    parameter_name: str
    call_id: str
    kimi_call_id: str
    tool_choices: Sequence[Literal["any", "none", "named"]]
    parallel_switch: bool
    strict: StrictRules | None
    strict_tools: bool
    tool_extras: Sequence[str]
    provider_tools: str
    inline_refs: bool
    dropped_keywords: tuple[str, ...]
    keyword_values: Mapping[str, str]
    structured_output: bool
    structured_output_with_tools: bool
    strict_turns: bool
    system_role: bool
    system_anywhere: bool
    user_after_results: bool
    history_needs_tools: bool
    media: str
    media_urls: str
    result_media: str
    settings: Mapping[str, str | None]
    excluded_by: Mapping[str, str | None]
    defaults: Mapping[str, Any]
    reasoning_levels: Sequence[ReasoningLevel]
    reasons_by_default: bool
    while_reasoning: "Facts"
    wire: WireFacts
    text_tool_calls: Literal["report", "run", "emulate", "off"]
    template_opens_reasoning: bool


NO_SAMPLING = Facts(settings={"temperature": None, "top_p": None, "top_k": None})
NO_STOP = Facts(settings={"stop": None})
TOP_K = Facts(settings={"top_k": "top_k"})
NO_REASONING = Facts(reasoning_levels=())
NEVER_FORCED = Facts(tool_choices=("none",))
TEXT_ONLY = Facts(media=NOTHING)

# The values of JSON Schema's `format` that OpenAI's and Anthropic's strict modes both know.
STRING_FORMATS = frozenset({"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"})


def levels(lowest: ReasoningLevel, highest: ReasoningLevel) -> tuple[ReasoningLevel, ...]:
    """Return the reasoning levels from one to another, with both."""
    return LEVELS[LEVELS.index(lowest) : LEVELS.index(highest) + 1]


def sized(pattern: str, tokens: int, heirs: str | None = None) -> Family:
    """Return a family of which only the size of the context is known."""
    return Family(pattern, Facts(max_input_tokens=tokens), CONTEXT_SIZES, heirs)
