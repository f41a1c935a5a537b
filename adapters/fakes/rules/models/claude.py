"""What Claude's models refuse, at Anthropic and on Bedrock. The `fields` of a request are in Anthropic's form.

Sources: `anthropic/types/`, Anthropic's guides to thinking and effort, the live probes that pydantic-ai 2.84 notes in
its profiles, and users' reports.
"""

from collections.abc import Iterator

from toolcall._internal.json import JSON

from ...request import Request
from ..common import object_at
from .levels import Levels, look_up, span

# Patterns for model names.
UP_TO_4_5 = r"claude-(3|(opus|sonnet|haiku)-4(-[015])?(-\d{8}|@|-v\d|$))"
FROM_4_7 = r"opus-4-[7-9]|claude-[a-z]+-5"
NEVER_FORCED = r"(opus|sonnet)-5-[56]|(fable|mythos)-5-[12]"
BINDS_THINKING = r"(opus|sonnet)-5-[56]|haiku-5-5|fable-5-[12]|mythos-5-2"
TEMPERATURE_OR_TOP_P = r"(opus|sonnet|haiku)-4-[56]"
LOW_EFFORT_WITHOUT_THINKING = r"opus-5(?!-\d\b)|(sonnet|haiku)-5-5"

THINKING_TYPES = {
    UP_TO_4_5: ("enabled", "disabled"),
    r"(opus|sonnet)-4-6": ("adaptive", "enabled", "disabled"),
    r"sonnet-5-5": ("adaptive", "between_tools"),
    r"(fable|mythos)-5|opus-5-[56]|sonnet-5-6": ("adaptive",),
    FROM_4_7: ("adaptive", "disabled"),
}
EFFORTS: dict[str, Levels] = {
    r"opus-4-5": span("low", "high"),
    UP_TO_4_5: (),
    r"(opus|sonnet)-4-6": (*span("low", "high"), "max"),
    FROM_4_7: span("low", "max"),
}
SAMPLING = ("temperature", "top_p", "top_k")
THINKING_ON = ("enabled", "adaptive")
THINKING_OFF = ("disabled", "between_tools")
LOWEST_TOP_P_WHILE_THINKING = 0.95


def settings(request: Request, fields: JSON) -> Iterator[str]:
    """Yield what the model refuses of thinking, effort and sampling."""
    thinking = _thinking_type(fields)
    effort = object_at(fields, "output_config").get("effort")
    if thinking:
        yield from _thinking(request, thinking)
    if effort:
        yield from _effort(request, effort, thinking)
    yield from _sampling(request, fields)
    if thinking in THINKING_ON:
        yield from _sampling_while_thinking(fields)


def forced_choice(request: Request, fields: JSON) -> Iterator[str]:
    """Yield why the model cannot be made to call a tool."""
    if _thinking_type(fields) == "enabled":
        yield "Thinking may not be enabled when tool_choice forces tool use."
    if request.model_is(NEVER_FORCED):
        yield 'tool_choice: type "tool" and "any" are not supported for this model.'


def _thinking_type(fields: JSON) -> str | None:
    return object_at(fields, "thinking").get("type")


def _thinking(request: Request, thinking: str) -> Iterator[str]:
    types = look_up(THINKING_TYPES, request.model)
    if types is None or thinking in types:
        return
    refusal = f'"thinking.type.{thinking}" is not supported for this model.'
    match thinking:
        case "adaptive":
            yield "adaptive thinking is not supported on this model"
        case "enabled":
            yield f'{refusal} Use "thinking.type.adaptive" and "output_config.effort" to control thinking behavior.'
        case "disabled" if "between_tools" in types:
            yield (
                'To turn thinking off on this model, send "thinking": {"type": "between_tools"} '
                'instead of {"type": "disabled"}.'
            )
        case _:
            yield refusal


def _effort(request: Request, effort: str, thinking: str | None) -> Iterator[str]:
    levels = look_up(EFFORTS, request.model)
    if levels is None:
        return
    if not levels:
        yield "This model does not support the effort parameter."
    elif effort not in levels:
        yield f"This model does not support effort level '{effort}'. Supported levels: {', '.join(sorted(levels))}."
    elif effort in ("xhigh", "max") and thinking in THINKING_OFF and request.model_is(LOW_EFFORT_WITHOUT_THINKING):
        yield (
            f"output_config.effort '{effort}' is not supported when thinking is disabled on this model. "
            "Use effort 'high' or below, or enable thinking."
        )


def _sampling(request: Request, fields: JSON) -> Iterator[str]:
    if request.model_is(FROM_4_7):
        for setting in SAMPLING:
            if setting in fields:
                yield f"`{setting}` is deprecated for this model."
    if "temperature" in fields and "top_p" in fields and request.model_is(TEMPERATURE_OR_TOP_P):
        yield "`temperature` and `top_p` cannot both be specified for this model. Please use only one."


def _sampling_while_thinking(fields: JSON) -> Iterator[str]:
    if fields.get("temperature", 1) != 1:
        yield "`temperature` may only be set to 1 when thinking is enabled."
    if fields.get("top_p", 1) < LOWEST_TOP_P_WHILE_THINKING:
        yield "`top_p` must be greater than or equal to 0.95 or unset when thinking is enabled."
    if "top_k" in fields:
        yield "`top_k` must be unset when thinking is enabled."
