"""The log of a run, and all that follows from it. Nothing else changes an agent's state."""

import hashlib
import threading
import uuid
from asyncio import CancelledError
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from toolcall import AIMessage, RemoveMessage
from toolcall._internal.json import JSON
from toolcall.messages.types import all_calls

from ..errors import ThreadStoreError
from ..hooks.pauses import Interrupt
from .codec import Codec
from .schema import StateSchema


@dataclass
class Attempts:
    """What has happened to one call of the current tools step.

    Attributes:
        last: The latest attempt: the fields of its start, and of its end if it has one.
        questioned: That attempt raised, and a wrapper then paused with a question of its own.
    """

    started: int = 0
    ended: int = 0
    questioned: bool = False
    last: JSON = field(default_factory=dict)
    returned: list[JSON] = field(default_factory=list)
    raised: list[JSON] = field(default_factory=list)

    @property
    def outcome(self) -> str | None:
        """How the last attempt ended, if it has."""
        return self.last.get("outcome")

    @property
    def unknown(self) -> bool:
        """The last attempt ended, but may or may not have taken effect."""
        return self.outcome == "unknown"

    @property
    def in_doubt(self) -> bool:
        """The last attempt has no outcome."""
        return self.ended < self.started


class Journal:
    """Events, added up. With a `codec` and a place to `append` them, they are also stored.

    Attributes:
        values: The state. Replaced by each update, never changed.
        next: The step to run next, or `None` when the run has finished.
        steps: How many steps there have been in the thread.
        results: The finished calls of the current tools step, which join `values` when it ends.
        waiting: For each paused task, the ids of the interrupts that it raised.
        vetoes: For each call that a reviewer did not approve as it stood, the id of that interrupt.
        reviewed: The ids of the calls that have been asked about, which no later call may have.
        spent: The ids of the calls that have, or may have, taken effect in an earlier step.
        revisions: How often each open call has been changed while it waited.
        edits: How many updates there have been since the last step.
        strikes: How many replies in a row had nothing usable.
        offered: The names of the tools that the last reply could call, if not the agent's own.
    """

    def __init__(
        self, schema: StateSchema, codec: Codec | None = None, append: Callable[[int, list[str]], None] | None = None
    ) -> None:
        self.schema, self._codec, self._append = schema, codec, append
        self.lock, self._flush_lock = threading.RLock(), threading.Lock()
        self.unsaved: list[str] = []
        self.saved = self.steps = self.strikes = 0
        self.failure: BaseException | None = None
        self.waits_on_io = True
        self.uid = ""
        self.values = schema.initial()
        self.next: str | None = None
        self.last_step: str | None = None
        self.offered: list[str] | None = None
        self.message_ids: set[Any] = set()
        self.call_owners: dict[str, str | None] = {}
        self.reviewed: set[str] = set()
        self.spent: set[str] = set()
        self.notes: dict[str, dict[str, JSON]] = {"thread": {}, "run": {}}
        self._clear_step()

    @property
    def stored(self) -> bool:
        """Whether the events outlive the run."""
        return self._append is not None

    def derive(self, *parts: object) -> str:
        """An id for `parts` in this thread and no other. How it is made is part of the stored format."""
        return hashlib.sha256(ascii((self.uid, *parts)).encode()).hexdigest()[:32]

    def replay(self, texts: Iterable[str]) -> Iterator[JSON]:
        """Add up stored events, giving each after it is applied."""
        assert self._codec is not None
        for text in texts:
            try:
                self._apply(event := self._codec.read(text))
            except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
                raise ThreadStoreError(
                    f"Event {self.saved} of the thread is damaged, or does not fit the agent's state_schema: {error!r}"
                ) from error
            self.saved += 1
            yield event

    def record(self, kind: str, /, **fields: Any) -> None:
        """Apply an event now, and store it at the next `flush`. If either would fail, nothing changes."""
        with self.lock:
            if self.failure is not None:
                raise self.failure
            if not self.uid and kind != "thread":
                self.record("thread", uid=uuid.uuid4().hex)
            if kind == "pause":  # The calls of a batch share one question, which is written once.
                fields["interrupts"] = [i["id"] if i["id"] in self.pending else i for i in fields["interrupts"]]
            event = {"event": kind, **fields}
            text = self._codec and self._codec.write(event)
            self._apply(event)
            if self._codec and text:
                self._codec.keep()
                self.unsaved.append(text)

    def check(self, update: JSON, **fields: Any) -> None:
        """Raise now if these could not be applied or stored, before other events are recorded with it."""
        with self.lock:
            self.schema.apply(self.values, update, self.message_ids)
            if self._codec is not None:
                self._codec.write({"update": update, **fields})

    def flush(self) -> None:
        """Store what has been recorded. After one failure nothing more is recorded, so no retry can hide a gap."""
        with self._flush_lock:
            with self.lock:
                texts, self.unsaved = self.unsaved, []
            if isinstance(self.failure, Exception):
                raise self.failure
            if texts and self._append is not None:
                try:
                    self._append(self.saved, texts)
                except Exception as error:
                    self.failure = error
                    raise
                self.saved += len(texts)

    def close(self) -> None:
        """Store what is left. A tool that outlives its run, as after a timeout, can then record nothing."""
        with self.lock:
            failed, self.failure = self.failure, self.failure or CancelledError("The run has ended.")
        if failed is None:
            self.flush()

    def state(self) -> JSON:
        """`values`, with the results of the calls that have finished in an unfinished tools step."""
        with self.lock:
            return self._with_results([call["id"] for call in self.open_calls()]) if self.results else self.values

    def last_reply(self) -> AIMessage | None:
        """The latest `AIMessage`."""
        return next((m for m in reversed(self.values["messages"]) if isinstance(m, AIMessage)), None)

    def open_calls(self) -> list[Any]:
        """The calls of the latest reply that no message answers. Removing its result does not open a spent one."""
        return [call for call in _open_calls(self.values) if call["id"] not in self.spent]

    @property
    def checkpoint_id(self) -> str:
        """Names the thread's present state."""
        return f"{self.steps}.{self.edits}" if self.edits else str(self.steps)

    def reserve(self, call_ids: Iterable[str]) -> None:
        """Keep later calls from taking these ids, so that a stale decision never names one of them."""
        for call_id in call_ids:
            self.reviewed.add(call_id)
            self.call_owners.setdefault(call_id, None)

    def _with_results(self, call_ids: list[str]) -> JSON:
        updates = [self.results[call_id]["update"] for call_id in call_ids if call_id in self.results]
        values = self.values
        for update in updates:
            values = self.schema.apply(values, update, self.message_ids)
        return values

    def _clear_step(self) -> None:
        self.attempts: dict[str, Attempts] = {}
        self.results: dict[str, JSON] = {}
        self.pending: dict[str, Interrupt] = {}
        self.waiting: dict[str, list[str]] = {}
        self.answers: JSON = {}
        self.vetoes: dict[str, str] = {}
        self.children: dict[str, dict[str, list[str]]] = {}
        self.unstored_children: dict[object, Journal] = {}
        self.revisions: Counter[str] = Counter()
        self.edits = 0
        self.held_before = False

    def _update(self, values: JSON, update: JSON) -> None:
        self.values = self.schema.apply(values, update, self.message_ids)
        self._remember(update)

    def _remember(self, update: JSON) -> None:
        for message in update.get("messages", ()):
            if not isinstance(message, RemoveMessage):
                self.message_ids.add(message.id)
            if isinstance(message, AIMessage):
                self.call_owners.update((call["id"], message.id) for call in all_calls(message))

    def _step(self, event: JSON) -> None:
        step, calls = event["step"], event.get("calls", [])
        values = self._with_results(calls)
        if step in ("input", "model") or event.get("drops_answer"):
            values = {key: value for key, value in values.items() if key != "structured_response"}
        self._update(values, event["update"])
        for call_id in calls:
            self._remember(self.results[call_id]["update"])
        if step in ("input", "model", "tools"):
            self.offered, self.strikes = event.get("offered"), event.get("strikes", 0)
        if step == "input":
            self.notes["run"] = {}
        self.spent.update(key for key, was in self.attempts.items() if was.returned or was.unknown or was.in_doubt)
        self.next, self.last_step, self.steps = event["next"], step, self.steps + 1
        self._clear_step()

    def _edit(self, update: JSON) -> None:
        self.edits += 1
        if not (self.results or self.waiting):
            return self._update(self.values, update)
        before, values = {call["id"]: call for call in self.open_calls()}, self.values
        after = {call["id"]: call for call in _open_calls(self.schema.apply(values, update, self.message_ids))}
        # The tools step will never end for these, so what they returned joins the state now.
        closed = [call_id for call_id in before if call_id in self.results and call_id not in after]
        for call_id in closed:
            self._update(self.values, self.results.pop(call_id)["update"])
        self._update(self.values, update)
        # An answer to a question about a call that has since changed must not be taken.
        for call_id in (call_id for call_id, call in before.items() if after.get(call_id) != call):
            self.vetoes.pop(call_id, None)
            self.revisions[call_id] += 1
            for key in self.waiting.pop(call_id, ()):
                self.pending.pop(key, None)
        return None

    def _pause(self, task: str, interrupts: list[Interrupt]) -> None:
        self.pending |= {asked.id: asked for asked in interrupts}
        self.waiting[task] = [asked.id for asked in interrupts]
        tried = self.attempts.get(task)
        if tried and tried.outcome == "raised" and not all(asked.reviews for asked in interrupts):
            tried.questioned = True
        self.reserve(call_id for asked in interrupts for call_id in asked.tool_call_ids)

    def _resume(self, answers: JSON) -> None:
        self.answers |= answers
        for asked in filter(None, [self.pending.pop(key, None) for key in answers]):
            for call_id, decision in zip(asked.tool_call_ids, answers[asked.id] if asked.reviews else (), strict=True):
                if decision["type"] == "approve":
                    self.vetoes.pop(call_id, None)
                else:
                    self.vetoes[call_id] = asked.id

    def _apply(self, event: JSON) -> None:
        match event:
            case {"event": "step"}:
                self._step(event)
            case {"event": "tool_started", "call": call_id}:
                attempts = self.attempts.setdefault(call_id, Attempts())
                attempts.ended, attempts.started = attempts.started, attempts.started + 1
                attempts.last, attempts.questioned = event, False
            case {"event": "tool_ended", "call": call_id, "outcome": outcome}:
                attempts = self.attempts[call_id]
                attempts.ended, attempts.last = attempts.started, attempts.last | event
                if outcome in ("returned", "raised"):
                    getattr(attempts, outcome).append(attempts.last)
            case {"event": "tool_result", "call": call_id, "update": update}:
                self.schema.apply(self.values, update, self.message_ids)  # Fails now if it ever would.
                self.results[call_id] = event
            case {"event": "note", "scope": scope, "owner": owner, "key": key, "value": value}:
                self.notes[scope].setdefault(owner, {})[key] = value
            case {"event": "pause", "task": task, "interrupts": interrupts}:
                self._pause(task, [self.pending[i] if isinstance(i, str) else Interrupt(**i) for i in interrupts])
            case {"event": "resume", "answers": answers}:
                self._resume(answers)
            case {"event": "edit", "update": update}:
                self._edit(update)
            case {"event": "child", "scope": scope, "key": key, "events": events}:
                self.children.setdefault(scope, {}).setdefault(key, []).extend(events)
            case {"event": "route", "next": step}:
                self.next = step
            case {"event": "breakpoint"}:
                self.held_before = True
            case {"event": "thread", "uid": uid}:
                self.uid = uid
            case _:
                raise ValueError(f"unknown event {event!r:.100}")


def _open_calls(values: JSON) -> list[Any]:
    answered = set()
    for message in reversed(values["messages"]):
        if isinstance(message, AIMessage):
            return [call for call in all_calls(message) if call["id"] not in answered]
        answered.add(getattr(message, "tool_call_id", None))
    return []
