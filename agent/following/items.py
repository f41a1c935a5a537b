"""The items of a run's stream, made again from its events. There is no I/O here."""

from dataclasses import replace
from typing import Any, Literal, get_args

from toolcall._internal.json import JSON

from ..hooks.channel import Channel
from ..loop.definition import Definition
from ..loop.reporter import Reporter
from ..threads.events import CallFinished, Event, RunCancelled, StateEdited, StepEnded, ToolEnded, ToolStarted
from ..threads.log import ThreadLog
from ..threads.state import ThreadState
from ..threads.steps import INPUT, MODEL, TOOLS
from .arguments import written_args

# A log has no chunks or custom items.
FollowMode = Literal["updates", "tools"]
MODES: tuple[FollowMode, ...] = get_args(FollowMode)


class _Collector(Channel):
    modes = MODES

    def __init__(self) -> None:
        self.items: list[tuple[str, Any]] = []

    def send(self, mode: str, item: Any) -> None:
        self.items.append((mode, item))


class Items:
    """Translates each event of one log in turn, just after it has been applied to `state`."""

    def __init__(self, agent: Definition, state: ThreadState) -> None:
        self._state = state
        self._collector = _Collector()
        self._reporter = Reporter(self._collector, agent, ThreadLog(state), {}, may_print=False)
        # The model step, if nothing but edits has come since.
        self._model_step: StepEnded | None = None

    def of(self, event: Event) -> list[tuple[str, Any]]:
        """Return an event's items, each with its mode."""
        self._collector.items = []
        self._report(event)
        if not isinstance(event, StateEdited):
            self._model_step = event if isinstance(event, StepEnded) and event.step == MODEL else None
        return self._collector.items

    def _report(self, event: Event) -> None:
        match event:
            case StepEnded() if event.step not in (INPUT, TOOLS):
                self._reporter.update(event.step, self._declared(event.update))
            case StateEdited() if self._is_from_model_wrapper(event.update):
                self._reporter.update(MODEL, self._declared(event.update))
            case ToolStarted():
                self._reporter.tool_started(event.call_id, event.tool_name, written_args(self._state, event.call_id))
            case ToolEnded(error_class=str(error_class)):
                self._reporter.tool_raised(event.call_id, error_class.rpartition(".")[2])
            case CallFinished():
                output = replace(event.output, update=self._declared(event.output.update))
                self._reporter.call_finished(replace(event, output=output))
            case RunCancelled():
                self._collector.send("updates", {"__cancelled__": True})

    def _declared(self, update: JSON) -> JSON:
        """A key that this agent does not know may be private to the one that wrote it, as during a deployment."""
        return {key: value for key, value in update.items() if key in self._state.schema.hints}

    def _is_from_model_wrapper(self, update: JSON) -> bool:
        """Such an edit comes straight after the step. So may one that only amends or withdraws the reply."""
        if self._model_step is None:
            return False
        if update.keys() != {"messages"}:
            return True
        reply_ids = {message.id for message in self._model_step.update["messages"]}
        return any(message.id not in reply_ids for message in update["messages"])
