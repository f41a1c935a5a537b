"""Finds the facts that go with a model's name."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Family:
    """Some models, and what is known of them.

    Attributes:
        pattern: What to search for in a model's name, ignoring case.
        facts: Changes to a `Profile`.
        source: Where the facts can be checked.
        heirs: In a `Lineage`, the pattern of the newer models that take these facts until they have a family.
    """

    pattern: str
    facts: Mapping[str, Any]
    source: str
    heirs: str | None = None

    def facts_of(self, model: str) -> Mapping[str, Any]:
        """Return the facts if `model` is one of these, and otherwise none."""
        return self.facts if found_in(model, self.pattern) else {}


@dataclass(frozen=True)
class Lineage:
    """A vendor's families, of which a model is in one: the first that names it, or else the first whose heir it is.

    Attributes:
        prefix: The pattern of what comes before a family's own pattern in a name, which varies with the host.
    """

    families: Sequence[Family]
    prefix: str = "^"

    def family_of(self, model: str) -> Family | None:
        """Return the family that names `model`, if any."""
        return next((family for family in self.families if self._has(model, family.pattern)), None)

    def facts_of(self, model: str) -> Mapping[str, Any]:
        """Return the facts of the model's family, or those that it inherits, or none."""
        family = self.family_of(model) or self._ancestor_of(model)
        return family.facts if family else {}

    def adapted(self, adapt: Callable[[Any], Mapping[str, Any]]) -> "Lineage":
        """Return the same families on a host where `adapt` gives each one's facts from the vendor's own."""
        families = [replace(family, facts=adapt(family.facts)) for family in self.families]
        return replace(self, families=families)

    def only(self, *names: str) -> "Lineage":
        """Return the same families with only these facts, for a host that makes up for the other differences."""
        return self.adapted(lambda facts: {name: facts[name] for name in names if name in facts})

    def after(self, prefix: str) -> "Lineage":
        """Return the same families on a host that puts `prefix` before their names."""
        return replace(self, prefix=prefix)

    def _ancestor_of(self, model: str) -> Family | None:
        return next((family for family in self.families if family.heirs and self._has(model, family.heirs)), None)

    def _has(self, model: str, pattern: str) -> bool:
        return found_in(model, f"{self.prefix}(?:{pattern})")


# One entry of `Provider.models`. A pair is a pattern and its facts.
ModelFacts = Family | Lineage | tuple[str, Mapping[str, Any]]


def facts_of(model: str, entry: ModelFacts) -> Mapping[str, Any]:
    """Return what one entry of `Provider.models` says of `model`."""
    if isinstance(entry, Family | Lineage):
        return entry.facts_of(model)
    pattern, facts = entry
    return facts if found_in(model, pattern) else {}


def found_in(model: str, pattern: str) -> bool:
    """Return whether a model's name has `pattern` in it."""
    return re.search(pattern, model, re.IGNORECASE) is not None
