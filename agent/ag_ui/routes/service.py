"""What the routes of one app share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ag_ui import core
from starlette.requests import Request

from toolcall._internal.json import JSON, merged
from toolcall._internal.mode import ASYNC

from ... import Agent
from ...threads.savers.base import Saver
from ..body import read_body, thread_id_in
from ..calls.ledger import Ledgers
from .guard import Guard

FromRequest = Callable[[Request, core.RunAgentInput], Any]


@dataclass(frozen=True)
class Service:
    """An agent, and the settings of `create_app` that more than one route needs."""

    agent: Agent
    saver: Saver
    guard: Guard
    ledgers: Ledgers
    context: FromRequest | None
    config: JSON
    max_body_bytes: int
    max_body_values: int

    async def authorized_body(self, request: Request) -> bytes:
        """Return the body of a request, if its sender may use the thread that it names. Raises `HTTPException`."""
        body = await read_body(request, self.max_body_bytes, self.max_body_values)
        await self.guard.check(request, thread_id_in(body))
        return body

    async def context_for(self, request: Request, run_input: core.RunAgentInput) -> Any:
        """Return the context of the agent's hooks and tools."""
        if self.context is None:
            return None
        return await ASYNC.call(self.context, request, run_input)

    def config_for(self, thread_id: str) -> JSON:
        """Return the config of a run on a thread."""
        return merged(self.config, {"configurable": {"thread_id": thread_id}})
