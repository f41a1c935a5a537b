"""A reviewer's decisions, as a type checker sees them. `loop/answers.py` checks them when they arrive.

`Command(resume=...)` takes any value, since `interrupt` can ask for anything. So that a wrong decision is still
reported, a literal that looks like a decision and is not one makes a `Command[InvalidDecision]`, which no agent takes.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict


class _Addressed(TypedDict, total=False):
    tool_call_id: str


class EditedAction(TypedDict):
    """The call that runs in place of the model's."""

    name: NotRequired[str]
    args: Mapping[str, Any]


class ApproveDecision(_Addressed):
    """Runs the call. `"accept"` is an earlier spelling."""

    type: Literal["approve", "accept"]
    message: NotRequired[str | None]


class EditDecision(_Addressed):
    """Runs another call in its place."""

    type: Literal["edit"]
    edited_action: EditedAction
    message: NotRequired[str | None]


class RejectDecision(_Addressed):
    """Does not run the call, and tells the model so."""

    type: Literal["reject"]
    message: NotRequired[str | None]


class RespondDecision(_Addressed):
    """Does not run the call. The message is its result."""

    type: Literal["respond"]
    message: str


Decision = ApproveDecision | EditDecision | RejectDecision | RespondDecision


class _Batch(TypedDict):
    decisions: Sequence[Decision]


class _Lookalike(_Addressed):
    type: str
    message: NotRequired[object]
    edited_action: NotRequired[object]


class _LookalikeBatch(TypedDict):
    decisions: Sequence[_Lookalike]


_Answer = Decision | Sequence[Decision] | _Batch
_LookalikeAnswer = _Lookalike | Sequence[_Lookalike] | _LookalikeBatch

# An answer, or answers by the ids of their questions.
Decisions = _Answer | Mapping[str, _Answer]
LookalikeDecisions = _LookalikeAnswer | Mapping[str, _LookalikeAnswer]


class InvalidDecision:
    """Marks a `Command` whose `resume` has a decision with an unknown `type`, or without a key that its type needs."""
