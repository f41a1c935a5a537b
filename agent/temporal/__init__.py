"""An agent on many workers, with Temporal to queue its runs, retry them and wake them. Needs the `temporal` extra."""

try:
    import temporalio  # noqa: F401
except ImportError as error:
    raise ImportError(
        f"toolcall.agent.temporal needs the 'temporal' extra ({error}). "
        "In a checkout of toolcall, run: pip install '.[temporal]'"
    ) from error

from .client import AgentClient
from .results import RunFailedError, Ticket
from .worker import create_worker

__all__ = ["AgentClient", "RunFailedError", "Ticket", "create_worker"]
