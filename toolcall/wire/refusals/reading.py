"""Reads a provider's error against the request that it refused, to find what it may teach."""

import re
from collections.abc import Iterator, Mapping
from functools import cache

from ...errors import ProviderError
from ..prompt import Prompt
from ..reasoning import LEVELS
from .lessons import Lesson, NewFacts, Reach, WithoutChoices, WithoutLevel, WithoutMedia
from .wordings import FIELDS, OFFERED_LEVELS, REPLACEMENT, TOKEN_LIMIT_FIELDS, WORDINGS, Meaning, Topic

# OpenRouter refuses with a 404, and llama.cpp with a 500.
_KINDS_OF_REFUSAL = ("bad_request", "not_found", "server")
_QUOTING = str.maketrans("", "", "'\"`\\\u2019")
# A value outside these bounds is a mistake on any model, whatever reason the provider gives.
_BOUNDS = {"temperature": (0, 2), "top_p": (0, 1), "max_tokens": (1, float("inf"))}


def is_known_refusal(error: ProviderError) -> bool:
    """Return whether `error` has one of the wordings that can be learned from."""
    return any(_meanings(error))


def lessons_in(error: ProviderError, prompt: Prompt) -> Iterator[Lesson]:
    """Yield what `error` may say about the model, the likeliest first."""
    for meaning, match in _meanings(error):
        yield from _lessons(meaning, match, prompt)


def _meanings(error: ProviderError) -> Iterator[tuple[Meaning, re.Match[str]]]:
    if error.kind not in _KINDS_OF_REFUSAL:
        return
    message = str(error).translate(_QUOTING)
    for pattern, meanings in _compiled_wordings():
        for match in pattern.finditer(message):
            for meaning in meanings:
                yield meaning, match


@cache
def _compiled_wordings() -> list[tuple[re.Pattern[str], list[Meaning]]]:
    return [(re.compile(pattern, re.IGNORECASE), meanings) for pattern, *meanings in WORDINGS]


def _lessons(meaning: Meaning, match: re.Match[str], prompt: Prompt) -> Iterator[Lesson]:
    match meaning:
        case Lesson():
            yield meaning
        case Topic.FIELD:
            yield from _about_field(match, prompt)
        case Topic.LEVEL:
            yield from _about_level(match, prompt)
        case Topic.CHOICE:
            yield from _about_choice(prompt)
        case Topic.MIME_TYPE:
            mime_type = match["mime_type"].lower()
            yield WithoutMedia(refused=mime_type, pattern=re.escape(mime_type))


def _about_level(match: re.Match[str], prompt: Prompt) -> Iterator[Lesson]:
    sent = prompt.reasoning_effort
    if sent is None or sent not in LEVELS:
        return
    named = match.groupdict().get("level")
    if named and named.lower() != sent:
        return
    listing = re.search(OFFERED_LEVELS, match.string, re.IGNORECASE)
    words = re.findall(r"\w+", listing["levels"].lower()) if listing else []
    offered = tuple(level for level in LEVELS if level in words)
    is_about_levels = offered or not listing
    if is_about_levels and sent not in offered:
        yield WithoutLevel(refused=f"reasoning_effort={sent!r}", level=sent, offered=offered)


def _about_choice(prompt: Prompt) -> Iterator[Lesson]:
    sent = prompt.tools.choice
    if sent == "auto":
        yield WithoutChoices(refused="tool_choice", choices=("any", "none", "named"))
    elif sent is not None:
        yield WithoutChoices(refused=f"a tool choice of the form {sent!r}", choices=(sent,))


def _about_field(match: re.Match[str], prompt: Prompt) -> Iterator[Lesson]:
    field = _plain_path(match["field"])
    own_name = field.rpartition(".")[2]
    if own_name in _plain_keys(prompt.options.get("extra_body")):
        return
    for setting, path in prompt.profile.settings.items():
        is_named = path and f".{_plain_path(path)}".endswith(f".{field}")
        if path and is_named and _is_plausible(setting, prompt.options.get(setting)):
            yield from _about_setting(setting, path, match.string)
    for pattern, meaning in FIELDS:
        if re.fullmatch(pattern, field):
            yield from _lessons(meaning, match, prompt)


def _about_setting(setting: str, path: str, message: str) -> Iterator[Lesson]:
    """Yield the other places where the setting may go, and then the lesson that it goes nowhere."""
    parent, dot, name = path.rpartition(".")
    other_names = []
    replacement = re.search(REPLACEMENT, message, re.IGNORECASE)
    if replacement and setting == "max_tokens":
        other_names.append(replacement["field"])
    elif replacement and _plain_path(name) in _plain_path(replacement["field"]):
        # Advice such as "use top_p instead" names another setting, whose value would mean something else.
        other_names.append(replacement["field"])
    if name in TOKEN_LIMIT_FIELDS:
        other_names += TOKEN_LIMIT_FIELDS

    for other_name in other_names:
        yield NewFacts(refused=f"the field {name}", facts={"settings": {setting: parent + dot + other_name}})
    reach = Reach.EVERY_CALL if setting in ("max_tokens", "reasoning_effort") else Reach.SAME_REASONING
    yield NewFacts(refused=setting, facts={"settings": {setting: None}}, reach=reach)


def _is_plausible(setting: str, value: object) -> bool:
    if value is None or setting not in _BOUNDS:
        return True
    lowest, highest = _BOUNDS[setting]
    return isinstance(value, int | float) and lowest <= value <= highest


def _plain_path(path: str) -> str:
    """Return a field's path in one spelling, so that `tools[0].topP` and `tools, 0, top_p` are the same."""
    names = re.findall(r"\w+", path.lower())
    return ".".join(names).replace("_", "")


def _plain_keys(fields: object) -> Iterator[str]:
    """Yield the keys of nested objects, as `_plain_path` spells them."""
    if isinstance(fields, Mapping):
        for key, value in fields.items():
            yield _plain_path(str(key))
            yield from _plain_keys(value)
