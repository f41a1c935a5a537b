"""What OpenAI's models refuse, at OpenAI and on Azure, where a deployment is taken to be named after its model.

Sources: `openai/types/chat/completion_create_params.py`, OpenAI's reasoning guide, the live probes that pydantic-ai
2.84 notes in its profiles, and users' reports.
"""

from collections.abc import Iterator

from ...request import Request
from .. import common
from .levels import LEVELS, Levels, listed, look_up, span

# Patterns for model names.
REASONING = r"^(o\d|gpt-[56](?!-chat\b))"
REASON_BY_DEFAULT = r"^(o\d|gpt-5(-(?!chat\b)|$)|gpt-5\.\d-(chat|pro)\b|gpt-5\.1-codex|gpt-5\.[56]|gpt-6)"
NO_STOP = r"^(o3(?!-mini)|o4-mini|gpt-5(-(?!chat\b)|$)|gpt-6)"
ONLY_ON_RESPONSES = r"^(codex-mini|computer-use|(o\d|gpt-5(\.\d)?)-(codex|pro)\b)"
NO_TOOLS_WITH_EFFORT = r"^gpt-(5\.[456]|6)"
NO_TOOLS_BY_DEFAULT = r"^gpt-(5\.6|6)"

EFFORTS: dict[str, Levels] = {
    r"^(gpt-[34]|chatgpt-|gpt-5-chat\b|gpt-5-search|o1-mini|o1-preview)": (),
    r"^o\d": span("low", "high"),
    r"^gpt-5-pro\b": ("high",),
    r"^gpt-5\.1-codex-max": span("low", "xhigh"),
    r"^gpt-5(\.1)?-codex": span("low", "high"),
    r"^gpt-5(-|$)": span("minimal", "high"),
    r"^gpt-5\.[1-3]-chat\b": ("medium",),
    r"^gpt-5\.[2-5]-pro\b": span("medium", "xhigh"),
    r"^gpt-5\.1": ("none", *span("low", "high")),
    r"^gpt-5\.[2-5]": ("none", *span("low", "xhigh")),
    r"^gpt-(6(\.[23])?-astra|6\.[12]-sol)": span("low", "max"),
    r"^gpt-(5\.6|6)": ("none", *span("low", "max")),
}

# The one value of each setting that a model takes while it reasons.
SAMPLING_DEFAULTS = {"temperature": 1, "top_p": 1, "presence_penalty": 0, "frequency_penalty": 0}


def on_responses(request: Request) -> Iterator[str]:
    """Yield what the model refuses on Responses."""
    effort = common.object_at(request.body, "reasoning").get("effort")
    yield from effort_level("reasoning.effort", effort, _efforts(request))
    yield from _sampling(request, effort)


def on_chat_completions(request: Request) -> Iterator[str]:
    """Yield what the model refuses on Chat Completions."""
    if request.host == "azure" and request.model_is(ONLY_ON_RESPONSES):
        yield f"The chatCompletion operation does not work with the specified model, {request.model}."
    body = request.body
    effort = body.get("reasoning_effort")
    levels = tuple(level for level in _efforts(request) if level != "max")  # No model takes it on this wire.
    yield from effort_level("reasoning_effort", effort, levels)
    yield from _sampling(request, effort)
    if "max_tokens" in body and request.model_is(REASONING):
        yield f"{_unsupported('max_tokens')} Use 'max_completion_tokens' instead."
    if body.get("stop") and request.model_is(NO_STOP):
        yield _unsupported("stop")
    if common.chat_tool_names(body) and _refuses_tools(request, effort):
        yield (
            f"Function tools with reasoning_effort are not supported for {request.model} in /v1/chat/completions. "
            "To use function tools, use /v1/responses or set reasoning_effort to 'none'."
        )


def effort_level(field: str, effort: str | None, levels: Levels) -> Iterator[str]:
    """An effort is one of `levels`. Without any, the model does not take the field."""
    if effort is None or effort in levels:
        return
    if not levels:
        yield _unsupported(field)
        return
    supported = listed(levels, quote="'", conjunction="and")
    yield (
        f"Unsupported value: '{field}' does not support '{effort}' with this model. Supported values are: {supported}."
    )


def _efforts(request: Request) -> Levels:
    levels = look_up(EFFORTS, request.model)
    return LEVELS if levels is None else levels


def _sampling(request: Request, effort: str | None) -> Iterator[str]:
    reasoning_models = REASONING if effort else REASON_BY_DEFAULT
    if effort == "none" or not request.model_is(reasoning_models):
        return
    for setting, default in SAMPLING_DEFAULTS.items():
        if request.body.get(setting) not in (None, default):
            yield _unsupported(setting)


def _refuses_tools(request: Request, effort: str | None) -> bool:
    if effort is None:
        return request.model_is(NO_TOOLS_BY_DEFAULT)
    return effort != "none" and request.model_is(NO_TOOLS_WITH_EFFORT)


def _unsupported(field: str) -> str:
    return f"Unsupported parameter: '{field}' is not supported with this model."
