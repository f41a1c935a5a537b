"""What a provider's finish reason can mean. A wire maps its own words to these."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from ..errors import ErrorKind, ProviderError
from ..messages.types import FinishReason, printable

# The finish reasons which say that the model was stopped before it had finished.
STOPPED_EARLY = ("length", "content_filter")

_SOUNDS_LIKE_FAILURE = re.compile(r"error|fail|abort|cancel|time.?out|timed.?out|overload", re.IGNORECASE)


@dataclass(frozen=True)
class Ending:
    """An ending that a finish reason alone does not describe.

    Attributes:
        finish: The message's `finish_reason`.
        early: The model was stopped before it had finished, so its last call may be unfinished.
        discards: The reply must not be acted on, so none of its calls may run.
        rejects_a_call: The model called something that the request did not allow.
    """

    finish: FinishReason
    early: bool = False
    discards: bool = False
    rejects_a_call: bool = False


@dataclass(frozen=True)
class Failure:
    """An ending that is raised as a `ProviderError`. By default, its kind says whether it is retried."""

    kind: ErrorKind
    explanation: str
    retryable: bool | None = None

    def error(self, reason: str, detail: str | None = None) -> ProviderError:
        """Return the error for the finish reason `reason`, which the provider explained with `detail`."""
        message = f"{self.explanation}, with the finish reason {reason!r}. {detail or ''}".strip()
        return ProviderError(printable(message[:1000]), self.kind, retryable=self.retryable)


Meaning = FinishReason | Ending | Failure

GAVE_UP = Failure("server", "The provider gave up on the reply")
BAD_CALL = Failure("malformed_tool_call", "The provider rejected its model's tool call")


def meaning_of(reason: str, meanings: Mapping[str, Meaning]) -> Ending | Failure:
    """Look up a finish reason, as it is or in lower case. An unknown one is a failure if it is named like one."""
    meaning = meanings.get(reason) or meanings.get(reason.lower())
    if meaning is None:
        meaning = GAVE_UP if _SOUNDS_LIKE_FAILURE.search(reason) else "other"
    if isinstance(meaning, str):
        return ending_for(meaning)
    return meaning


def ending_for(finish: FinishReason) -> Ending:
    """Return the ending that one of our own finish reasons stands for."""
    return Ending(finish, early=finish in STOPPED_EARLY, discards=finish == "content_filter")


def severity(meaning: Ending | Failure) -> int:
    """Rank what a reply's finish reasons say, if it has several. The highest counts."""
    match meaning:
        case Failure() if meaning != GAVE_UP:
            return 5
        case Ending(discards=True):
            return 4
        case Ending(rejects_a_call=True):
            return 3
        case Failure():  # Gateways report those above as a plain error, which would be retried in vain.
            return 2
        case Ending(early=True):
            return 1
        case _:
            return 0
