"""The settings of an agent that the loop reads."""

from collections.abc import Iterable
from typing import Any, Protocol

from toolcall import BaseChatModel, BaseTool, SystemMessage
from toolcall._internal.json import JSON

from ..cache import InMemoryCache
from ..hooks.stack import Stack
from ..structured_output import Strategy
from ..threads.savers.base import Saver
from ..threads.schema import StateSchema


class Definition(Protocol):
    """What the loop needs of an `Agent`, whose docstring describes each setting. Nothing here belongs to a run.

    Attributes:
        tools: All that is offered to the model, including tools that the provider runs.
        tools_by_name: Those that the agent can run.
    """

    model: BaseChatModel
    system_message: SystemMessage | None
    tools: list[BaseTool | JSON]
    tools_by_name: dict[str, BaseTool]
    stack: Stack
    schema: StateSchema
    response_format: Strategy[Any] | None
    context_schema: Any
    checkpointer: Saver | None
    store: Any
    interrupt_before: tuple[str, ...]
    interrupt_after: tuple[str, ...]
    name: str | None
    debug: bool
    cache: InMemoryCache | None
    max_invalid_replies: int
    strict_approval: bool


def with_nested_tools(tools: Iterable[BaseTool]) -> list[BaseTool]:
    """Return `tools`, and all that the agents among them can call."""
    found = []
    for tool in tools:
        found.append(tool)
        found += with_nested_tools(getattr(tool, "agent_tools", ()))
    return found
