"""The keywords of `create_agent` that have no bearing on the agent's type, as a type checker sees them."""

from collections.abc import Sequence
from typing import Any

from typing_extensions import TypedDict

from toolcall import SystemMessage

from .cache import InMemoryCache
from .hooks.middleware import AgentMiddleware
from .threads.savers.base import Saver


class AgentSettings(TypedDict, total=False):
    """`Agent` describes each."""

    system_prompt: str | SystemMessage | None
    middleware: Sequence[AgentMiddleware[Any, Any]]
    state_schema: Any
    checkpointer: Saver | None
    store: Any
    interrupt_before: Sequence[str] | None
    interrupt_after: Sequence[str] | None
    name: str | None
    debug: bool
    cache: InMemoryCache | None
    max_invalid_replies: int
    strict_approval: bool
