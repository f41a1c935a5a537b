"""What the limits have in common: counts for a thread and for a run, and the way out."""

from typing import Any, Literal

from toolcall import AIMessage

from ..hooks.middleware import AgentMiddleware, hook_config, inline
from ..hooks.runtime import Runtime
from ._settings import one_of, whole
from .errors import LimitExceededError

_SCOPES: tuple[Literal["thread", "run"], ...] = ("thread", "run")


class Limit(AgentMiddleware[Any, Any]):
    """Counts in its notes, and stops the run in `before_model`, which every way to the model leads through."""

    _subject: str
    _error: type[LimitExceededError]
    _exits: tuple[str, ...] = ("end", "error")

    def __init__(
        self,
        *,
        thread_limit: int | None = None,
        run_limit: int | None = None,
        exit_behavior: Literal["end", "error"] = "end",
    ) -> None:
        if thread_limit is None and run_limit is None:
            raise ValueError(f"{self.name} needs a thread_limit, a run_limit or both.")
        self.thread_limit = None if thread_limit is None else whole("thread_limit", thread_limit)
        self.run_limit = None if run_limit is None else whole("run_limit", run_limit)
        self.exit_behavior = one_of("exit_behavior", exit_behavior, *self._exits)

    @inline
    @hook_config(can_jump_to=["end"])
    def before_model(self, state: Any, runtime: Runtime[Any]) -> Any:
        """End the run, or raise, if it may not go on."""
        if (error := self._stop(runtime)) is None:
            return None
        if self.exit_behavior == "error":
            raise error
        return {"messages": [AIMessage(str(error))], "jump_to": "end"}

    def _stop(self, runtime: Runtime[Any]) -> LimitExceededError | None:
        return self._reached(runtime)

    def _reached(self, runtime: Runtime[Any]) -> LimitExceededError | None:
        """The error that names each limit with nothing left, if there is one."""
        thread, run = (runtime.notes(self, scope).get("count", 0) for scope in _SCOPES)
        reached = [
            f"{scope} limit ({count}/{limit})"
            for scope, count, limit in (("thread", thread, self.thread_limit), ("run", run, self.run_limit))
            if limit is not None and count >= limit
        ]
        text = f"{self._subject} limit reached: {', '.join(reached)}."
        return self._error(text, thread, run, self.thread_limit, self.run_limit) if reached else None

    def _count(self, runtime: Runtime[Any], amount: int) -> None:
        for scope in _SCOPES:
            notes = runtime.notes(self, scope)
            with notes.lock:
                notes["count"] = notes.get("count", 0) + amount
