"""What a client is told of a run's failure."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ag_ui import core

from toolcall import ProviderError
from toolcall._internal.json import well_formed
from toolcall._internal.mode import Mode
from toolcall._internal.runnable import Config

from .. import Agent, ResumeError, ThreadBusyError
from ..middleware import PIIDetectionError
from .thread import filter_error_text

DescribeError = Callable[[Exception], Any]
BUSY = "Another run is working on this thread. Try again when it has finished."

logger = logging.getLogger("toolcall.agent.ag_ui")


@dataclass(frozen=True)
class ErrorReports:
    """Makes the `RUN_ERROR` events of one request."""

    agent: Agent
    thread_id: str
    config: Config
    context: Any
    describe_error: DescribeError | None

    async def report(self, error: Exception, mode: Mode, is_accepted: bool) -> core.RunErrorEvent:
        """Return what the client may know of `error`. An error that is not the client's own is logged.

        Args:
            is_accepted: The thread has accepted the run's input.
        """
        if not is_accepted:
            if isinstance(error, ThreadBusyError):
                return core.RunErrorEvent(message=BUSY, code="conflict")
            if isinstance(error, ResumeError):
                message = await self._describe(error, str, mode, default="The answer was refused.")
                return core.RunErrorEvent(message=message, code="invalid_input")
            if isinstance(error, PIIDetectionError):
                message = await self._describe(error, self.describe_error, mode, default=str(error))
                return core.RunErrorEvent(message=message, code="invalid_input")

        logger.error("A run on the thread %r failed.", self.thread_id, exc_info=error)
        if isinstance(error, ProviderError):
            code = "provider_error"
            default = "The model's provider failed to answer."
        else:
            code = "run_failed"
            default = "The run failed."
        message = await self._describe(error, self.describe_error, mode, default=default)
        return core.RunErrorEvent(message=message, code=code)

    async def _describe(self, error: Exception, describe: DescribeError | None, mode: Mode, default: str) -> str:
        """Return `describe(error)` after the agent's filters, or `default` if there is no such text."""
        if not describe:
            return default
        try:
            description = await mode.call(describe, error)
            if description:
                filtered = await filter_error_text(self.agent, description, self.config, self.context, mode)
                return well_formed(filtered)
        except Exception:
            logger.exception("The description of an error could not be made, or a filter refused it.")
        return default
