"""The questions that a run can be paused on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NotRequired, TypedDict

from toolcall._internal.json import JSON


class Review(TypedDict):
    """A call that waits for a decision, and the decisions that it may get.

    Edited arguments must fit `args_schema`, which is the reviewer's limit, and `parameters`, which is the tool's.
    `gate` names the middleware that asks, and `digest` stands for the resolved call that the reviewer is shown.
    `masks` has a digest of each text that is shown in place of a value, which an edit may not send back.
    """

    tool_call_id: str
    name: str
    allowed_decisions: list[str]
    args_schema: NotRequired[JSON]
    parameters: NotRequired[JSON]
    gate: NotRequired[str]
    digest: NotRequired[str]
    masks: NotRequired[list[str]]


class Binding(TypedDict, total=False):
    """What the answer to a question holds for.

    Attributes:
        asker: The middleware whose wrapper asked.
        digest: Stands for the value as it was given to `interrupt`, before any filter.
        attempt: For a call in doubt, the position of the attempt that is asked about.
        additions: For a call in doubt, stands for the arguments that wrappers have added to the rerun.
        skipped_logs: For a call in doubt, the path, key and act count of each log that its tool did not come back to.
        strict: The answer must name the question's id.
    """

    asker: str
    digest: str
    attempt: int
    additions: str
    skipped_logs: list[list[Any]]
    strict: bool


@dataclass(frozen=True)
class Interrupt:
    """A question that a run is paused on. `Command(resume={id: answer})` answers this one and no other."""

    value: Any
    id: str
    reviews: Sequence[Review] = field(default=(), repr=False, compare=False)
    binding: Binding = field(default_factory=Binding, repr=False, compare=False)

    @property
    def tool_call_ids(self) -> list[str]:
        """The calls that it asks about, in the order of its requests."""
        return [review["tool_call_id"] for review in self.reviews]
