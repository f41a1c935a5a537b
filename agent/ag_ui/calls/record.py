"""What is known of one call, and how a client sees it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from toolcall._internal.json import JSON, sendable


class CallStatus(StrEnum):
    """Where a call stands."""

    PENDING = "pending"
    NEEDS_APPROVAL = "needs_approval"
    NEEDS_INPUT = "needs_input"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    REJECTED = "rejected"
    NOT_RUN = "not_run"
    IN_DOUBT = "in_doubt"


@dataclass(frozen=True)
class CallRecord:
    """One call. A fork stores these fields, so later releases must read them.

    Attributes:
        args: As the model wrote them, or as a reviewer last saw or wrote them. Raw text if they were not an object.
        model_args: What the reply had at the time.
        is_edited: A reviewer has changed them.
        other_tools: Those that a wrapper or a reviewer has sent it to, besides the one that the model named.
        has_own_result: Its result came from its step, and not from an input or from `update_state`.
    """

    name: str
    status: CallStatus
    args: Any
    model_args: Any
    is_edited: bool = False
    other_tools: list[str] = field(default_factory=list)
    has_own_result: bool = field(default=False, compare=False)

    @classmethod
    def unchanged(cls, call: Mapping[str, Any], status: CallStatus) -> "CallRecord":
        """Return the record of a call whose arguments nobody is known to have changed."""
        return cls(call["name"], status, call["args"], call["args"])


def shown_calls(records: Mapping[str, CallRecord]) -> JSON:
    """Return the records as a client sees them."""
    shown: JSON = {}
    for call_id, record in records.items():
        shown[call_id] = {"status": record.status.value, "args": record.args}
        if record.is_edited:
            shown[call_id]["originalArgs"] = record.model_args
    return sendable(shown)
