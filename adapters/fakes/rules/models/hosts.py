"""What models refuse on the hosts that copy Chat Completions.

Sources: each host's guide to reasoning, the live probes that pydantic-ai 2.84 notes in its providers, and users'
reports.

No rule covers Kimi's call ids: a host takes an id that was rewritten, and it is the model that then goes wrong.
"""

from collections.abc import Callable, Iterator

from toolcall._internal.json import JSON

from ...request import Request
from ..common import object_at
from .levels import Levels, listed, look_up, span

LOW_HIGH_MAX = ("low", "high", "max")

GROQ_EFFORTS: dict[str, Levels] = {
    r"gpt-oss": span("low", "high"),
    r"qwen3-32b": ("none", "default"),
}
CEREBRAS_EFFORTS: dict[str, Levels] = {
    r"^gpt-oss": span("low", "high"),
    r"^(kimi-k3|zai-glm-5\.3)": LOW_HIGH_MAX,
}
KIMI_K3_SAMPLING = {"temperature": 1, "top_p": 0.95}

# Patterns for model names.
GROK_NO_STOP = r"^grok-(?!4\.20.*non-reasoning)(3|4|latest|build|code)"
GROK_ALWAYS_REASONS = r"^grok-(4\.[567]|build-latest)"
KIMI_THINKS = r"^kimi-(k2\.[567]|k2-thinking|k3)"
KIMI_ALWAYS_THINKS = r"^kimi-k2\.7"


def violations(request: Request) -> Iterator[str]:
    """Yield what the model refuses on the request's host."""
    if request.host in _RULES:
        yield from _RULES[request.host](request)


def _is_forced(body: JSON) -> bool:
    return body.get("tool_choice") not in (None, "auto", "none")


def _disables_thinking(body: JSON) -> bool:
    return object_at(body, "thinking").get("type") == "disabled"


def _calls_without_reasoning(body: JSON) -> Iterator[int]:
    """Yield the index of each message that has calls, but no `reasoning_content`."""
    for index, message in enumerate(body["messages"]):
        if message.get("tool_calls") and message.get("reasoning_content") is None:
            yield index


def _effort_in(table: dict[str, Levels], request: Request) -> Iterator[str]:
    """The effort is one that `table` gives the model. The wording is Groq's."""
    effort = request.body.get("reasoning_effort")
    levels = look_up(table, request.model)
    if effort and levels and effort not in levels:
        yield f"`reasoning_effort` must be one of {listed(levels, quote='`', conjunction='or')}"


def _groq(request: Request) -> Iterator[str]:
    return _effort_in(GROQ_EFFORTS, request)


def _cerebras(request: Request) -> Iterator[str]:
    return _effort_in(CEREBRAS_EFFORTS, request)


def _deepseek(request: Request) -> Iterator[str]:
    body = request.body
    default_thinking = "disabled" if request.model == "deepseek-chat" else "enabled"
    thinking = object_at(body, "thinking").get("type", default_thinking)
    if thinking == "disabled" or body.get("reasoning_effort") == "none":
        return
    if _is_forced(body):
        yield "Thinking mode does not support this tool_choice"
    for index in _calls_without_reasoning(body):
        yield f"messages[{index}]: reasoning_content must come back on a turn with calls"  # Our wording.


def _together(request: Request) -> Iterator[str]:
    if _is_forced(request.body) and request.model_is(r"(?i)deepseek-v4"):
        yield "Thinking mode does not support this tool_choice"  # DeepSeek's wording.


def _xai(request: Request) -> Iterator[str]:
    body = request.body
    if body.get("stop") and request.model_is(GROK_NO_STOP):
        yield f"Model {request.model} does not support parameter stop."
    if body.get("reasoning_effort") == "none" and request.model_is(GROK_ALWAYS_REASONS):
        yield "This model does not support `reasoning_effort` value `none`."


def _moonshot(request: Request) -> Iterator[str]:
    body = request.body
    if request.model_is("^kimi-k3"):
        for setting, fixed in KIMI_K3_SAMPLING.items():
            if body.get(setting) not in (None, fixed):
                yield f"invalid {setting}: only {fixed} is allowed for this model"
    if not request.model_is(KIMI_THINKS):
        return
    if body.get("reasoning_effort") == "none":
        yield "Unsupported value: 'reasoning_effort' does not support 'none' with this model."
    if not _disables_thinking(body):
        yield from _kimi_thinking(request)
    elif request.model_is(KIMI_ALWAYS_THINKS):
        yield "invalid thinking: only type=enabled is allowed for this model"


def _kimi_thinking(request: Request) -> Iterator[str]:
    choice = request.body.get("tool_choice")
    if isinstance(choice, dict):
        yield "tool_choice 'specified' is incompatible with thinking enabled"
    if choice == "required" and not request.model_is("^kimi-k3"):
        yield "tool_choice 'required' is incompatible with thinking enabled"
    if request.model_is(r"^kimi-k2\.5"):
        for index in _calls_without_reasoning(request.body):
            yield (
                f"thinking is enabled but reasoning_content is missing in assistant tool call message at index {index}"
            )


def _zai(request: Request) -> Iterator[str]:
    body = request.body
    has_other_level = body.get("reasoning_effort") not in (None, *LOW_HIGH_MAX)
    if request.model_is(r"^glm-5\.3") and (has_other_level or _disables_thinking(body)):
        yield "This model always engages in thinking and cannot be disabled; please use low, high, or max"


_RULES: dict[str, Callable[[Request], Iterator[str]]] = {
    "cerebras": _cerebras,
    "deepseek": _deepseek,
    "groq": _groq,
    "moonshot": _moonshot,
    "together": _together,
    "xai": _xai,
    "zai": _zai,
}
