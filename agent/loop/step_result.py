"""What a step hands back to the loop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from toolcall._internal.json import JSON

from ..threads.events import StepEnded


@dataclass(slots=True)
class StepResult:
    """A finished step, for the loop to log and then stream.

    Attributes:
        later_updates: Updates from wrappers, which are applied after the step's own.
        jumped: A hook chose the next step, so the loop must not choose again.
        invalid_reply: Why the reply had no usable call or answer.
        stream_messages: Sends the step's messages, once they are stored.
    """

    event: StepEnded
    later_updates: Sequence[JSON] = ()
    jumped: bool = False
    invalid_reply: Exception | None = None
    stream_messages: Callable[[], None] | None = None
