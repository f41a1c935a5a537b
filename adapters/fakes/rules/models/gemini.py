"""The thinking that Google's models refuse, on the Gemini API and on Vertex AI.

Sources: the tables in Google's guide to thinking, the live probes that pydantic-ai 2.84 notes in its profiles, and
users' reports.
"""

from collections.abc import Iterator
from typing import NamedTuple

from toolcall._internal.json import JSON

from ...request import Request
from .levels import Levels, look_up, span


class Budgets(NamedTuple):
    """The numbers of tokens that a model can be told to think for."""

    lowest: int
    highest: int


THINKING_LEVELS: dict[str, Levels] = {
    r"gemini-[12]\b": (),
    r"gemini-3\.1-flash-lite-image|gemma-4": ("minimal", "high"),
    r"nano-banana-3": ("minimal", "medium", "high"),
    r"gemini-3-pro-preview": ("low", "high"),
    r"gemini-(3\.1-pro|3\.[78]-flash(?!-lite)|4-argon|4-carbon)": span("low", "high"),
    r"gemini-4-(hydrogen|neon)": span("low", "xhigh"),
    r"gemini-3": span("minimal", "high"),
}
# Vertex AI takes more for these models.
GEMINI_API_LEVELS: dict[str, Levels] = {
    r"gemini-3\.1-flash-image": ("minimal", "high"),
    r"nano-banana-2\.1": ("minimal", "medium", "high"),
}
BUDGETS = {
    r"gemini-2\.5-pro": Budgets(128, 32_768),
    r"gemini-2\.5-flash-lite": Budgets(512, 24_576),
    r"gemini-2\.5-flash": Budgets(1, 24_576),
}
DYNAMIC_BUDGET = -1

# Patterns for model names.
ALWAYS_THINKS = r"gemini-2\.5-pro"
ALWAYS_THINKS_ON_GEMINI_API = r"gemini-3\.1-pro"
NEVER_THINKS = r"gemini-2\.5-flash-image"
NO_BUDGET = r"gemma-4"


def thinking(request: Request, config: JSON) -> Iterator[str]:
    """Yield what the model refuses in a `thinkingConfig`, whose fields are in camel case."""
    level = config.get("thinkingLevel")
    budget = config.get("thinkingBudget")
    if (level or budget) and request.model_is(NEVER_THINKS):
        yield "Thinking is not enabled for this model."
        return
    if level and budget is not None:
        yield "You can only set only one of thinking budget and thinking level."
    if level and level.upper() != "THINKING_LEVEL_UNSPECIFIED":
        yield from _level(request, level)
    if budget is not None:
        yield from _budget(request, budget)


def _level(request: Request, level: str) -> Iterator[str]:
    levels = look_up(THINKING_LEVELS, request.model)
    if request.host != "vertex":
        levels = look_up(GEMINI_API_LEVELS, request.model) or levels
    if levels is None:
        levels = span("minimal", "xhigh")
    if not levels:
        yield "Thinking level is not supported for this model."
    elif level.lower() not in levels:
        yield f"Thinking level {level.upper()} is not supported for this model."


def _budget(request: Request, budget: int) -> Iterator[str]:
    budgets = look_up(BUDGETS, request.model)
    if request.model_is(NO_BUDGET):
        yield "Thinking budget is not supported for this model."
    elif budget == 0:
        if _always_thinks(request):
            yield "Budget 0 is invalid. This model only works in thinking mode."
    elif budgets and budget != DYNAMIC_BUDGET and not budgets.lowest <= budget <= budgets.highest:
        yield (
            f"The thinking budget {budget} is invalid. "
            f"Please choose a value between {budgets.lowest} and {budgets.highest}."
        )


def _always_thinks(request: Request) -> bool:
    if request.model_is(ALWAYS_THINKS):
        return True
    return request.host != "vertex" and request.model_is(ALWAYS_THINKS_ON_GEMINI_API)
