"""How a middleware says that a tool's calls need a person's approval. The loop does the asking and the enforcing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from toolcall._internal.json import JSON

Decision = Literal["approve", "edit", "reject", "respond"]
DECISIONS: tuple[Decision, ...] = ("approve", "edit", "reject", "respond")


@dataclass(frozen=True, kw_only=True)
class ApprovalRule:
    """How the calls of one tool are reviewed.

    Attributes:
        when: `f(request)` says whether a call needs review. The request holds the resolved arguments.
        description: A text, or `f(tool_call, state, runtime)` that returns one.
        description_prefix: Starts the description if there is no other.
        args_schema: A JSON Schema that an edited call must fit, beside the tool's own.
        edit_notice: Starts the result of an edited call. `None` leaves it out.
        batched: Ask once for a whole reply, none of whose calls runs before the answer.
    """

    allowed_decisions: Sequence[Decision] = DECISIONS
    when: Callable[..., Any] | None = None
    description: str | Callable[..., Any] | None = None
    description_prefix: str = "Tool execution requires approval"
    args_schema: JSON | None = None
    edit_notice: str | None = "A reviewer edited this call."
    batched: bool = True
