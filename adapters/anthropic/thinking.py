"""Turns `reasoning_effort` into Claude's thinking settings, for Anthropic's API and for Bedrock."""

from toolcall._internal.json import JSON
from toolcall.wire import Profile, Prompt

from ..facts.wires import anthropic_facts

THINKING_BUDGETS = {"minimal": 1024, "low": 2048, "medium": 8192, "high": 16384, "xhigh": 24576, "max": 24576}
_SMALLEST_BUDGET = 1024
_LOWEST_TOP_P_WHILE_THINKING = 0.95


def thinking_fields(prompt: Prompt) -> JSON:
    """Return the request's fields for `reasoning_effort`, which differ between Claude's generations."""
    effort = prompt.reasoning_effort
    if effort is None:
        return {}
    if effort == "none":
        return {"thinking": {"type": anthropic_facts(prompt.profile)["thinking_off"]}}
    if anthropic_facts(prompt.profile)["thinking_budget"]:
        return {"thinking": {"type": "enabled", "budget_tokens": _budget(effort, prompt)}}
    return {"thinking": {"type": "adaptive"}, "output_config": {"effort": effort}}


def thinks_on_a_budget(options: JSON, profile: Profile, own_fields: JSON) -> bool:
    """Return whether manual thinking is on, which unlike the adaptive kind rules out a forced tool.

    `own_fields` are the fields of Anthropic's API that the caller has passed in `extra_body`.
    """
    wants_reasoning = options.get("reasoning_effort") not in (None, "none")
    if wants_reasoning and anthropic_facts(profile)["thinking_budget"]:
        return True
    thinking = own_fields.get("thinking") or {}
    return thinking.get("type") == "enabled"


def sampling_refused_while_thinking(options: JSON, own_fields: JSON) -> list[str]:
    """Return the sampling settings in `options` whose values Claude refuses because it will think adaptively."""
    wants_reasoning = options.get("reasoning_effort") not in (None, "none")
    thinking = own_fields.get("thinking") or {}
    if not wants_reasoning and thinking.get("type") != "adaptive":
        return []
    refused = ["top_k"]
    if options.get("temperature") != 1:
        refused.append("temperature")
    if (options.get("top_p") or 0) < _LOWEST_TOP_P_WHILE_THINKING:
        refused.append("top_p")
    return refused


def _budget(effort: str, prompt: Prompt) -> int:
    if effort not in THINKING_BUDGETS:
        raise ValueError(f"reasoning_effort is one of none, {', '.join(THINKING_BUDGETS)}; not {effort!r}.")
    max_tokens: int = prompt.options.get("max_tokens") or prompt.profile.defaults["max_tokens"]
    if max_tokens <= _SMALLEST_BUDGET:
        raise ValueError(
            f"This model needs max_tokens above {_SMALLEST_BUDGET} to reason. Raise it, or leave out reasoning_effort."
        )
    # Thinking counts towards `max_tokens`, so a quarter is kept for the answer.
    budget = min(THINKING_BUDGETS[effort], max_tokens * 3 // 4)
    return max(_SMALLEST_BUDGET, budget)
