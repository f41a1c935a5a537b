"""Running a tool in two stages, so that an agent can log the start between the check and the effect."""

import copy
import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from .._internal.json import JSON
from .._internal.mode import Mode
from .base import BaseTool
from .runtime import ToolRuntime


@dataclass(frozen=True)
class PreparedCall:
    """A call whose arguments have passed their checks. Nothing has run yet."""

    tool: BaseTool
    function: Callable[[], Any]

    def run(self, call_id: str, mode: Mode) -> Awaitable[Any]:
        """Run the function, and return its `ToolMessage` or `ToolOutput`."""
        return self.tool._finish(self.function, call_id, mode.blocking)


def can_run(tool: BaseTool) -> bool:
    """Whether `tool` has something to run, and is not only a definition."""
    return tool._runnable or isinstance(tool.args_schema, type)


def check_arguments(tool: BaseTool, args: Any, *, nulls_mean_absent: bool = False) -> JSON:
    """Return `args` as JSON that fits the tool's schema. Raises `ToolArgumentError`."""
    return tool._check(args, nulls_mean_absent)[0]


def prepare_call(tool: BaseTool, args: Any, runtime: ToolRuntime[Any, Any] | None, mode: Mode) -> PreparedCall:
    """Check and convert `args`. Raises `ToolArgumentError`."""
    return PreparedCall(tool, tool._prepare(args, runtime, mode.blocking))


def on_return(tool: BaseTool, listener: Callable[[Any], object]) -> BaseTool:
    """Return a copy of `tool` that passes its function's own return value to `listener`."""

    async def later(awaitable: Awaitable[Any]) -> Any:
        listener(value := await awaitable)
        return value

    def seen(value: Any) -> Any:
        if inspect.isawaitable(value):
            return later(value)
        listener(value)
        return value

    watched = copy.copy(tool)
    vars(watched)["_finish"] = lambda prepared, *rest: tool._finish(lambda: seen(prepared()), *rest)
    return watched
