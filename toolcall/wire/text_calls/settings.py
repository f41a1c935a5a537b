"""The options that say what to do with calls in text."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..profile import Profile
from .format import TextFormat
from .formats import FORMATS, HERMES
from .grammar import Grammar, grammar_of

MODES = ("report", "run", "emulate", "off")


@dataclass(frozen=True)
class TextSettings:
    """What one request does with calls in text.

    Attributes:
        mode: One of `MODES`.
        formats: The formats that are read, or `None` for all the built-in ones.
        starts_in_reasoning: The chat template opens a think block.
    """

    mode: str
    formats: tuple[TextFormat, ...] | None
    starts_in_reasoning: bool

    @classmethod
    def of(cls, options: Mapping[str, Any], profile: Profile) -> "TextSettings":
        """Read a request's options. Raises `ValueError`."""
        mode = options.get("text_tool_calls")
        if mode is None:
            mode = profile.text_tool_calls
        if mode not in MODES:
            raise ValueError(f"text_tool_calls must be one of {', '.join(map(repr, MODES))}, not {mode!r}.")
        formats = None
        if options.get("text_formats") is not None:
            formats = _chosen_formats(options["text_formats"])
            if mode == "emulate":
                formats += (HERMES,)
        return cls(mode, formats, profile.template_opens_reasoning)

    @property
    def runs_calls(self) -> bool:
        """Whether a call in the text may run."""
        return self.mode in ("run", "emulate")

    @property
    def grammar(self) -> Grammar:
        """What to look for."""
        return grammar_of(self.formats)


def _chosen_formats(choices: object) -> tuple[TextFormat, ...]:
    if not isinstance(choices, list | tuple):
        raise ValueError(f'text_formats must be a list, such as ["hermes"], not {choices!r:.80}.')
    formats: list[TextFormat] = []
    for choice in choices:
        if isinstance(choice, TextFormat):
            formats.append(choice)
            continue
        variants = [text_format for text_format in FORMATS if text_format.name == choice]
        if not variants:
            names = ", ".join(dict.fromkeys(text_format.name for text_format in FORMATS))
            raise ValueError(f"There is no text format {choice!r:.80}. Pass a TextFormat, or one of: {names}.")
        formats += variants
    return tuple(formats)
