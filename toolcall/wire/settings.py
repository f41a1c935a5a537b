"""Puts the common settings in a request's body, as far as the model takes them."""

from .._internal.json import JSON, merged
from .profile import Profile
from .prompt import SETTINGS, Prompt, effort_to_send


def place_settings(prompt: Prompt) -> JSON:
    """Return the common settings, each where the profile says that it goes in the body."""
    body: JSON = {}
    settings = _asked_settings(prompt)
    for name, asked in settings.items():
        path = prompt.profile.settings.get(name)
        value = _value_to_send(name, asked, prompt)
        if path is None or value is None:
            prompt.notes.note("setting", f"This model does not take {name}, so it is left out.", lossy=True)
        elif _has_rival(name, settings, prompt.profile):
            rival = prompt.profile.excluded_by[name]
            prompt.notes.note(
                "setting", f"This model does not take {name} beside {rival}, so it is left out.", lossy=True
            )
        elif path:  # With an empty path, `Adapter.build` places the setting itself.
            body = merged(body, _nested(path, value))
    return body


def _asked_settings(prompt: Prompt) -> JSON:
    """Return the caller's settings, and the model's defaults for the rest."""
    asked = {}
    for name in SETTINGS:
        value = prompt.options.get(name)
        if value is None:
            value = prompt.profile.defaults.get(name)
        if value is not None:
            asked[name] = value
    return asked


def _has_rival(name: str, settings: JSON, profile: Profile) -> bool:
    """Return whether a setting that excludes this one is being sent."""
    rival = profile.excluded_by.get(name)
    return rival is not None and rival in settings and profile.settings.get(rival) is not None


def _value_to_send(name: str, asked: object, prompt: Prompt) -> object:
    if name == "stop" and isinstance(asked, str):
        return [asked]
    if name == "reasoning_effort" and isinstance(asked, str):
        return _level_to_send(asked, prompt)
    return asked


def _level_to_send(asked: str, prompt: Prompt) -> str | None:
    level = effort_to_send(asked, prompt.profile)
    if level is not None and level != asked:
        message = f"This model does not take reasoning_effort={asked!r}, so it gets the nearest level, {level!r}."
        prompt.notes.note("setting", message, lossy=True)
    return level


def _nested(path: str, value: object) -> JSON:
    """Return an object that holds `value` at a dotted path."""
    key, dot, rest = path.partition(".")
    if dot:
        return {key: _nested(rest, value)}
    return {key: value}
