"""The reasoning levels that the models on Mistral's API refuse.

Sources: Mistral's guide to reasoning, the live probes that pydantic-ai 2.84 notes in its provider, and users' reports.
"""

from collections.abc import Iterator

from ...request import Request
from .levels import Levels, look_up, span

EFFORTS: dict[str, Levels] = {
    r"^mistral-large-(4|latest)": span("low", "high"),
    r"^mistral-(small-(latest|2603)|medium(-latest|-3|-2604|$))|^magistral-\w+-latest": ("none", "high"),
    r"^(zai-)?glm-(5-3|5$|5-latest|latest)": ("low", "high", "max"),
    r"^deepseek-v4-1-flash": ("none", "low", "high", "xhigh", "max"),
    r"^(codestral|ministral|mistral-(small|medium|large)-2[45]\d\d)": (),
}


def reasoning_effort(request: Request) -> Iterator[str]:
    """The effort is one that the model takes."""
    effort = request.body.get("reasoning_effort")
    levels = look_up(EFFORTS, request.model)
    if effort is None or levels is None or effort in levels:
        return
    if not levels:
        yield "reasoning_effort is not enabled for this model"
        return
    supported = ", ".join(f"<ReasoningEffort.{level}: '{level}'>" for level in sorted(levels))
    yield f"reasoning_effort {effort} is not supported for this model, supported values: [{supported}]"
