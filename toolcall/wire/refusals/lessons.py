"""What a refusal can teach, each as a change to a `Profile`.

A lesson says what to take away, and not what is left. So two that are learned at the same moment add up.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from enum import Enum, auto

from ..._internal.json import JSON
from ..profile import Profile
from ..reasoning import LEVELS


class Reach(Enum):
    """Which calls a lesson is taken to hold for."""

    EVERY_CALL = auto()
    # Many models refuse a sampling setting or a forced choice only while they reason.
    SAME_REASONING = auto()
    THIS_CALL = auto()


@dataclass(frozen=True, kw_only=True)
class Lesson(ABC):
    """One thing that a model turned out not to accept.

    Attributes:
        refused: That thing, in words that follow "The provider refused".
        reach: Which calls the lesson holds for.
    """

    refused: str
    reach: Reach = Reach.EVERY_CALL

    @abstractmethod
    def changes(self, profile: Profile) -> JSON:
        """Return the facts to change in `profile`."""


@dataclass(frozen=True, kw_only=True)
class NewFacts(Lesson):
    """Some facts have these values, whatever was believed."""

    facts: JSON = field(hash=False)

    def changes(self, profile: Profile) -> JSON:
        """Return `facts`."""
        return self.facts


@dataclass(frozen=True, kw_only=True)
class WithoutLevel(Lesson):
    """The model does not take a reasoning level. `offered` holds those that the provider named in its place."""

    level: str
    offered: tuple[str, ...] = ()
    reach: Reach = Reach.SAME_REASONING

    def changes(self, profile: Profile) -> JSON:
        """Return the levels that are left."""
        levels = set(profile.reasoning_levels)
        if self.offered:
            # Some wires turn reasoning off with another field, so a list of efforts does not speak for "none".
            levels &= {"none"}
            levels.update(self.offered)
        levels.discard(self.level)
        if levels == {"none"}:
            # The nearest level would be to turn off the reasoning that was asked for. The model's default is nearer.
            levels.clear()
        return {"reasoning_levels": tuple(level for level in LEVELS if level in levels)}


@dataclass(frozen=True, kw_only=True)
class WithoutChoices(Lesson):
    """The model does not take these forms of `tool_choice`."""

    choices: tuple[str, ...]
    reach: Reach = Reach.SAME_REASONING

    def changes(self, profile: Profile) -> JSON:
        """Return the forms that are left."""
        left = [choice for choice in profile.tool_choices if choice not in self.choices]
        return {"tool_choices": tuple(left)}


@dataclass(frozen=True, kw_only=True)
class WithoutMedia(Lesson):
    """The model takes no attachment whose MIME type matches `pattern`."""

    pattern: str

    def changes(self, profile: Profile) -> JSON:
        """Return the pattern of the types that are left."""
        return {"media": f"(?!(?:{self.pattern})$)(?:{profile.media})"}
