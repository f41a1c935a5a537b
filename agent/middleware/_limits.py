"""The base class of the limits, which counts for a thread and for a run, and stops the run."""

from typing import Any, Literal

from toolcall import AIMessage

from ..hooks.middleware import AgentMiddleware, hook_config, inline
from ..hooks.runtime import Runtime
from ._settings import one_of, optional_whole
from .errors import LimitExceededError

# The key of a note in each scope. Stored threads hold it, so it cannot change.
COUNT = "count"
_SCOPES: tuple[Literal["thread", "run"], ...] = ("thread", "run")


class Limit(AgentMiddleware[Any, Any]):
    """Keeps its counts in notes, and stops the run in `before_model`, which every path to the model goes through."""

    covers_subagents = True

    _subject: str
    _error_type: type[LimitExceededError]
    _exit_behaviors: tuple[str, ...] = ("end", "error")

    def __init__(
        self,
        *,
        thread_limit: int | None = None,
        run_limit: int | None = None,
        exit_behavior: Literal["end", "error"] = "end",
    ) -> None:
        if thread_limit is None and run_limit is None:
            raise ValueError(f"{self.name} needs a thread_limit, a run_limit or both.")
        self.thread_limit = optional_whole("thread_limit", thread_limit)
        self.run_limit = optional_whole("run_limit", run_limit)
        self.exit_behavior = one_of("exit_behavior", exit_behavior, *self._exit_behaviors)

    @inline
    @hook_config(can_jump_to=["end"])
    def before_model(self, state: Any, runtime: Runtime[Any]) -> Any:
        """End the run, or raise, if the limit does not let it continue."""
        error = self._reason_to_stop(runtime)
        if error is None:
            return None
        if self.exit_behavior == "error":
            raise error
        reply = AIMessage(str(error))
        return {"messages": [reply], "jump_to": "end"}

    def _reason_to_stop(self, runtime: Runtime[Any]) -> LimitExceededError | None:
        """Return the error that stops the run before this model call, or `None` to continue."""
        return self._limit_error(runtime)

    def _limit_error(self, runtime: Runtime[Any]) -> LimitExceededError | None:
        """Return an error that names each limit that has been reached, or `None` if none has."""
        thread_count = runtime.notes(self, "thread").get(COUNT, 0)
        run_count = runtime.notes(self, "run").get(COUNT, 0)

        reached = []
        if self.thread_limit is not None and thread_count >= self.thread_limit:
            reached.append(f"thread limit ({thread_count}/{self.thread_limit})")
        if self.run_limit is not None and run_count >= self.run_limit:
            reached.append(f"run limit ({run_count}/{self.run_limit})")
        if not reached:
            return None

        message = f"{self._subject} limit reached: {', '.join(reached)}."
        return self._error_type(message, thread_count, run_count, self.thread_limit, self.run_limit)

    def _add_to_counts(self, runtime: Runtime[Any], amount: int) -> None:
        for scope in _SCOPES:
            notes = runtime.notes(self, scope)
            with notes.lock:
                notes[COUNT] = notes.get(COUNT, 0) + amount
