"""The steps that a run is made of."""

from enum import StrEnum
from typing import NamedTuple


class Phase(StrEnum):
    """The kinds of step, in the order in which a run first reaches them."""

    INPUT = "input"
    BEFORE_AGENT = "before_agent"
    BEFORE_MODEL = "before_model"
    MODEL = "model"
    AFTER_MODEL = "after_model"
    TOOLS = "tools"
    AFTER_AGENT = "after_agent"


class Step(NamedTuple):
    """One step of a run. Its `str` is the name that logs, streams and `interrupt_before` use.

    Attributes:
        phase: The kind of step.
        owner: For a state hook, the name of its middleware.
    """

    phase: Phase
    owner: str | None = None

    def __str__(self) -> str:
        if self.owner is None:
            return self.phase.value
        return f"{self.owner}.{self.phase.value}"

    @classmethod
    def parse(cls, name: str) -> "Step":
        """Return the step that has this name."""
        owner, dot, phase = name.rpartition(".")
        if not dot:
            return cls(Phase(phase))
        return cls(Phase(phase), owner)


INPUT = Step(Phase.INPUT)
MODEL = Step(Phase.MODEL)
TOOLS = Step(Phase.TOOLS)
