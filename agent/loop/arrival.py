"""What an input comes to on a stored thread. A client, or a tool that has started again, may have sent it before."""

from dataclasses import dataclass
from typing import Any

from toolcall._internal.runnable import Config

from ..threads.events import RequestTaken
from .deliveries import Delivery
from .requests import Request


@dataclass(frozen=True)
class Arrival:
    """An input as a run takes it.

    Attributes:
        input: `None` if the thread has it already, so that the run only carries on.
        retry_is_chosen: The sender means a call that has raised to be tried again.
        passes_breakpoint: The sender means a run that has stopped at a breakpoint to go on.
        request: What to store with the input, so that its `request_id` is known from then on.
        delivery: What to confirm once the input is stored.
    """

    input: Any
    retry_is_chosen: bool = False
    passes_breakpoint: bool = True
    request: RequestTaken | None = None
    delivery: Delivery | None = None


async def arrival_of(input: Any, config: Config, request: Request | None, delivery: Delivery | None) -> Arrival:
    """Return what `input` comes to, given that it may be a request, a delivery from another run, or both."""
    # An answer, an update or a new message says nothing about a call that has raised.
    retry_is_chosen = input is None and not (config or {}).get("confirm_retries")
    if delivery is not None and not await delivery.begin():
        retry_is_chosen = delivery.sender.retry_is_chosen
        input = None
        delivery = None

    if request is None:
        return Arrival(input, retry_is_chosen, delivery=delivery)
    if request.is_redelivered:
        return Arrival(None, passes_breakpoint=False, delivery=delivery)
    return Arrival(input, retry_is_chosen, request=request.event, delivery=delivery)
