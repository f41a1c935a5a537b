"""Finds in a recorded request what today's facts say that its model refuses."""

import json
import re
from typing import Any

from ..wire import Profile
from ..wire.reasoning import LEVELS
from ..wire.registry import get_adapter
from .fixture import Exchange

# Where each wire has the level.
_LEVEL_PATHS = (
    "reasoning_effort",
    "reasoning.effort",
    "output_config.effort",
    "outputConfig.effort",
    "additionalModelRequestFields.output_config.effort",
    "generationConfig.thinkingConfig.thinkingLevel",
)
# The other ways to say "none".
_SWITCHED_OFF = {
    "thinking.type": "disabled",
    "additionalModelRequestFields.thinking.type": "disabled",
    "generationConfig.thinkingConfig.thinkingBudget": 0,
}
_DATA_URL = re.compile(r'"data:([\w.+/-]+);base64')


def has_refused_level(recorded: Exchange) -> bool:
    """Return whether the request has a reasoning level that its model does not take."""
    profile = _profile(recorded)
    if profile is None:
        return False
    if not profile.reasoning_levels:
        return True
    level = _level(recorded)
    return level in LEVELS and level not in profile.reasoning_levels


def sends_refused(setting: str, recorded: Exchange) -> bool:
    """Return whether the model refuses a common setting, given the rest of the request."""
    profile = _profile(recorded)
    if profile is None:
        return False
    if profile.settings.get(setting) is None:
        return True
    rival = profile.excluded_by.get(setting)
    rival_path = profile.settings.get(rival) if rival else None
    return rival_path is not None and _value_at(recorded, rival_path) is not None


def has_document_beside_result(recorded: Exchange) -> bool:
    """Return whether a Bedrock request to Claude has a turn with both a tool result and a document."""
    turns = recorded.request.get("messages", ())
    kinds_by_turn = [{kind for block in turn.get("content", ()) for kind in block} for turn in turns]
    return "claude" in recorded.model and any({"toolResult", "document"} <= kinds for kinds in kinds_by_turn)


def has_refused_attachment(recorded: Exchange) -> bool:
    """Return whether the request has an attachment of a kind that its model does not take."""
    profile = _profile(recorded)
    if profile is None:
        return False
    text = json.dumps(recorded.request)
    mime_types = _DATA_URL.findall(text)
    if '"document": {' in text:  # Bedrock names no MIME type, and a model takes all of its documents or none.
        mime_types.append("application/pdf")
    return not all(re.fullmatch(profile.media, mime_type) for mime_type in mime_types)


def _profile(recorded: Exchange) -> Profile | None:
    """Return the facts that hold for the request, unless its provider is no longer known."""
    try:
        adapter = get_adapter(recorded.provider)
    except ValueError:
        return None
    profile = adapter.provider.profile(adapter.profile, recorded.model)
    return adapter.profile_for({"reasoning_effort": _level(recorded)}, profile)


def _level(recorded: Exchange) -> str | None:
    for path in _LEVEL_PATHS:
        level = _value_at(recorded, path)
        if isinstance(level, str):
            return level.lower()
    is_off = any(_value_at(recorded, path) == off for path, off in _SWITCHED_OFF.items())
    return "none" if is_off else None


def _value_at(recorded: Exchange, path: str) -> Any:
    value: Any = recorded.request
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value
