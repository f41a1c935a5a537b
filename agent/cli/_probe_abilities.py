"""The things that a profile says a model can do, each with the facts that say so."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass

from toolcall._internal.json import JSON
from toolcall.wire import Profile
from toolcall.wire.reasoning import LEVELS


class Ability(ABC):
    """One belief about a model that a request can test."""

    @abstractmethod
    def is_in(self, profile: Profile) -> bool:
        """Return whether `profile` says that the model has it."""

    @abstractmethod
    def granted(self, profile: Profile, wire: Profile) -> JSON:
        """Return the facts that add it to `profile`. `wire` is the profile of the model's wire."""

    @abstractmethod
    def withdrawn(self, profile: Profile) -> JSON:
        """Return the facts that take it out of `profile`."""


@dataclass(frozen=True)
class Switch(Ability):
    """An ability that one true or false fact stands for."""

    fact: str

    def is_in(self, profile: Profile) -> bool:
        return bool(getattr(profile, self.fact))

    def granted(self, profile: Profile, wire: Profile) -> JSON:
        return {self.fact: True}

    def withdrawn(self, profile: Profile) -> JSON:
        return {self.fact: False}


@dataclass(frozen=True)
class StrictTools(Switch):
    """Strict mode for tools, which also needs the rules of that mode to be known."""

    fact: str = "strict_tools"

    def is_in(self, profile: Profile) -> bool:
        return profile.strict_tools and profile.strict is not None


@dataclass(frozen=True)
class Choice(Ability):
    """One form of `tool_choice`."""

    form: str

    def is_in(self, profile: Profile) -> bool:
        return self.form in profile.tool_choices

    def granted(self, profile: Profile, wire: Profile) -> JSON:
        return {"tool_choices": [*profile.tool_choices, self.form]}

    def withdrawn(self, profile: Profile) -> JSON:
        return {"tool_choices": [form for form in profile.tool_choices if form != self.form]}


@dataclass(frozen=True)
class Level(Ability):
    """One value of `reasoning_effort`."""

    level: str

    def is_in(self, profile: Profile) -> bool:
        return self.level in _levels_of(profile)

    def granted(self, profile: Profile, wire: Profile) -> JSON:
        levels = {*_levels_of(profile), self.level}
        facts: JSON = {"reasoning_levels": [level for level in LEVELS if level in levels]}
        if profile.settings.get("reasoning_effort") is None:
            facts["settings"] = {"reasoning_effort": wire.settings.get("reasoning_effort")}
        return facts

    def withdrawn(self, profile: Profile) -> JSON:
        return {"reasoning_levels": [level for level in _levels_of(profile) if level != self.level]}


class Images(Ability):
    """Images as input."""

    def is_in(self, profile: Profile) -> bool:
        return bool(re.fullmatch(profile.media, "image/png"))

    def granted(self, profile: Profile, wire: Profile) -> JSON:
        return {"media": f"image/.*|{profile.media}"}

    def withdrawn(self, profile: Profile) -> JSON:
        return {"media": f"(?!image/)(?:{profile.media})"}


def _levels_of(profile: Profile) -> list[str]:
    if profile.settings.get("reasoning_effort") is None:
        return []
    return list(profile.reasoning_levels)
