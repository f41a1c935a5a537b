"""The sizes in a summarizer's `trigger` and `keep` settings."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from toolcall import BaseChatModel

from ._settings import one_of, whole

Size = tuple[Literal["tokens", "messages", "fraction"], float]
Trigger = Size | Mapping[str, float]


@dataclass(frozen=True)
class HistorySize:
    """A validated size. A fraction of the context has been converted to tokens."""

    unit: Literal["tokens", "messages"]
    amount: int


def parse_triggers(trigger: Trigger | list[Trigger] | None, model: BaseChatModel) -> list[list[HistorySize]]:
    """Return the alternatives in a `trigger` setting. Each is a list of sizes that must all be reached."""
    if trigger is None:
        return []
    if isinstance(trigger, list):
        return [_parse_trigger(alternative, model) for alternative in trigger]
    return [_parse_trigger(trigger, model)]


def _parse_trigger(trigger: Trigger, model: BaseChatModel) -> list[HistorySize]:
    if isinstance(trigger, Mapping) and trigger:
        return [parse_size("trigger", size, model) for size in trigger.items()]
    return [parse_size("trigger", trigger, model)]


def parse_size(setting: str, size: object, model: BaseChatModel) -> HistorySize:
    """Validate a size such as `("tokens", 4000)`."""
    if not isinstance(size, tuple | list) or len(size) != 2:
        raise ValueError(f'{setting} takes sizes such as ("tokens", 4000), not {size!r:.80}.')
    unit, amount = size
    one_of(f"The unit of {setting}", unit, "tokens", "messages", "fraction")
    if unit == "fraction":
        return HistorySize("tokens", _tokens_in_fraction(setting, amount, model))
    return HistorySize(unit, whole(setting, amount, 1))


def _tokens_in_fraction(setting: str, fraction: object, model: BaseChatModel) -> int:
    if not isinstance(fraction, int | float) or not 0 < fraction <= 1:
        raise ValueError(f"A fraction in {setting} is above 0 and at most 1, not {fraction!r:.80}.")
    context_size = model.profile.max_input_tokens
    if context_size is None:
        raise ValueError(
            f'{setting} is a fraction, but the context size of {model!r} is not known. Use ("tokens", n), '
            'or give it: init_chat_model(..., profile={"max_input_tokens": n}).'
        )
    return max(int(context_size * fraction), 1)
