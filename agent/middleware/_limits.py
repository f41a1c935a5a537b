"""The base class of the limits, which counts for a thread and for a run, and stops the run."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any, Generic, Literal, cast

from typing_extensions import TypeVar

from toolcall import AIMessage

from ..hooks.middleware import AgentMiddleware, hook_config, inline
from ..hooks.runtime import Runtime
from ._settings import one_of, optional_whole
from .errors import LimitExceededError

# The key of a note in each scope. Stored threads hold it, so it cannot change.
COUNT = "count"
_SCOPES: tuple[Literal["thread", "run"], ...] = ("thread", "run")
AmountT = TypeVar("AmountT", int, Decimal, default=int)


class Limit(AgentMiddleware[Any, Any], Generic[AmountT]):
    """Keeps its counts in notes, and stops the run in `before_model`, which every path to the model goes through."""

    covers_subagents = True

    _subject: str
    _error_type: Any  # A subclass of `LimitExceededError` that takes this kind of amount.
    _exit_behaviors: tuple[str, ...] = ("end", "error")

    def __init__(
        self,
        *,
        thread_limit: AmountT | None = None,
        run_limit: AmountT | None = None,
        exit_behavior: Literal["end", "error"] = "end",
    ) -> None:
        if thread_limit is None and run_limit is None:
            raise ValueError(f"{self.name} needs a thread_limit, a run_limit or both.")
        self.thread_limit: AmountT | None = self._read_limit("thread_limit", thread_limit)
        self.run_limit: AmountT | None = self._read_limit("run_limit", run_limit)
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
        thread_count = self._from_note(runtime.notes(self, "thread").get(COUNT, 0))
        run_count = self._from_note(runtime.notes(self, "run").get(COUNT, 0))

        reached = []
        if self.thread_limit is not None and thread_count >= self.thread_limit:
            reached.append(f"thread limit ({self._show(thread_count)}/{self._show(self.thread_limit)})")
        if self.run_limit is not None and run_count >= self.run_limit:
            reached.append(f"run limit ({self._show(run_count)}/{self._show(self.run_limit)})")
        if not reached:
            return None

        message = f"{self._subject} limit reached: {', '.join(reached)}."
        error_type: Callable[..., LimitExceededError] = self._error_type
        return error_type(message, thread_count, run_count, self.thread_limit, self.run_limit)

    def _add_to_counts(self, runtime: Runtime[Any], amount: AmountT) -> None:
        for scope in _SCOPES:
            notes = runtime.notes(self, scope)
            with notes.lock:
                count = self._from_note(notes.get(COUNT, 0))
                notes[COUNT] = self._to_note(count + amount)

    # What a limit overrides if its amounts are not whole numbers.

    def _read_limit(self, setting: str, value: object) -> AmountT | None:
        limit: AmountT | None = cast(Any, optional_whole(setting, value))
        return limit

    def _from_note(self, stored: Any) -> AmountT:
        count: AmountT = stored
        return count

    def _to_note(self, amount: AmountT) -> object:
        return amount

    def _show(self, amount: AmountT) -> str:
        return str(amount)
