"""How a conversation says that some of its tools became available only partway through it."""

from ..messages import BaseMessage
from .base import BaseTool

# The key in a result's `additional_kwargs` that lists the tools which are on offer from that result on.
ADDS_TOOLS = "adds_tools"


class SearchTool(BaseTool):
    """A tool whose results may add other tools."""


def names_under(key: str, message: BaseMessage) -> list[str]:
    """Return the names that a message's `additional_kwargs` lists under `key`."""
    names = message.additional_kwargs.get(key)
    if not isinstance(names, list):
        return []
    return [name for name in names if isinstance(name, str)]
