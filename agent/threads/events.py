"""The events of a thread's log, and their stored form.

To add a kind of event, define its class here and say what it changes in `ThreadState.apply`. What `to_json` writes
is the stored format, which docs/threads.md describes: `from_json` must read it in every later release.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, ClassVar, Literal, NamedTuple, Self

from toolcall._internal.json import JSON, omit

from .interrupts import Interrupt
from .steps import Step

NoteScope = Literal["thread", "run"]

_CLASSES: dict[str, type["Event"]] = {}


class Event:
    """Something that happened in a thread. Unless a subclass says otherwise, its attributes are stored as they are.

    An event is never changed. The classes are not frozen only because that would make each step slower.
    """

    kind: ClassVar[str]

    def __init_subclass__(cls, kind: str) -> None:
        cls.kind = kind
        _CLASSES[kind] = cls

    def to_json(self) -> JSON:
        """Return the stored fields, without the kind."""
        return vars(self)

    @classmethod
    def from_json(cls, fields: JSON) -> Self:
        """Build the event from its stored fields."""
        return cls(**fields)


def event_to_json(event: Event) -> JSON:
    """Return an event's kind and fields."""
    return {"event": event.kind, **event.to_json()}


def event_class(stored: JSON) -> type[Event]:
    """Return the class of a stored event."""
    if stored.get("event") not in _CLASSES:
        raise ValueError(f"unknown event {stored!r:.100}; if a later release wrote it, upgrade toolcall")
    return _CLASSES[stored["event"]]


def event_from_json(stored: JSON) -> Event:
    """Return the event that `event_to_json` wrote."""
    return event_class(stored).from_json(omit(stored, "event"))


# The thread and its steps


@dataclass
class ThreadCreated(Event, kind="thread"):
    """The first event. `uid` is the random seed of the thread's interrupt ids and idempotency keys."""

    uid: str


@dataclass
class ThreadForked(Event, kind="fork"):
    """The thread begins as a copy of another, whose calls it must never run.

    Attributes:
        call_ids: Every call id that the other had used. No new call takes one, so no decision made there fits here.
        started: For each of those calls that was started, the tool's name.
    """

    call_ids: list[str]
    started: dict[str, str]


@dataclass
class RequestTaken(Event, kind="request"):
    """The input just before this had a `request_id`. The two are stored in one write.

    Attributes:
        key: A digest of the id.
        digest: Stands for the input, which is not stored as it came because no filter had seen it.
    """

    key: str
    digest: str


@dataclass
class StepEnded(Event, kind="step"):
    """A step is complete. Its open questions lapse.

    Attributes:
        next: The step that follows, or `None` at the end of the run.
        call_ids: The calls of a tools step, whose results now join the state in this order.
        offered: The tools that a reply could call, unless they were just the agent's own.
        invalid_reply_count: How many replies in a row have had no usable call or answer.
        drops_answer: The structured answer is withdrawn, because a call beside it failed.
    """

    step: Step
    update: JSON
    next: Step | None
    call_ids: Sequence[str] = ()
    offered: list[str] | None = None
    invalid_reply_count: int = 0
    drops_answer: bool = False

    def to_json(self) -> JSON:
        """Return the stored fields, leaving out those that have their defaults."""
        fields: JSON = {"step": str(self.step), "update": self.update, "next": _step_name(self.next)}
        if self.call_ids:
            fields["calls"] = list(self.call_ids)
        if self.drops_answer:
            fields["drops_answer"] = True
        if self.invalid_reply_count:
            fields["strikes"] = self.invalid_reply_count
        if self.offered is not None:
            fields["offered"] = self.offered
        return fields

    @classmethod
    def from_json(cls, fields: JSON) -> Self:
        """Build the event from its stored fields."""
        return cls(
            step=Step.parse(fields["step"]),
            update=fields["update"],
            next=_named_step(fields["next"]),
            call_ids=fields.get("calls", ()),
            offered=fields.get("offered"),
            invalid_reply_count=fields.get("strikes", 0),
            drops_answer=fields.get("drops_answer", False),
        )


@dataclass
class Routed(Event, kind="route"):
    """Replaces the last step's `next`, which could be chosen only once that step's update had been applied."""

    next: Step | None

    def to_json(self) -> JSON:
        """Return the stored fields."""
        return {"next": _step_name(self.next)}

    @classmethod
    def from_json(cls, fields: JSON) -> Self:
        """Build the event from its stored fields."""
        return cls(_named_step(fields["next"]))


@dataclass
class RunCancelled(Event, kind="cancel"):
    """The turn ends early. Its open calls have been given results, and its questions and structured answer lapse."""


@dataclass
class StateEdited(Event, kind="edit"):
    """An update that is not a step's own, such as one from `update_state`."""

    update: JSON


@dataclass
class NoteWritten(Event, kind="note"):
    """A middleware has set one key of its private data. Its first note also names its class and that one's bases."""

    owner: str
    scope: NoteScope
    key: str
    value: Any
    classes: Sequence[str] = ()

    def to_json(self) -> JSON:
        """Return the stored fields, leaving out those that have their defaults."""
        return vars(self) if self.classes else omit(vars(self), "classes")


# Tool calls


class Outcome(StrEnum):
    """How an attempt at a tool ended. An attempt whose worker died has no outcome at all."""

    RETURNED = "returned"
    RAISED = "raised"
    PAUSED = "paused"
    UNKNOWN = "unknown"


@dataclass
class CallOutput:
    """A `ToolMessage` or a `Command`, as the state update that it makes."""

    update: JSON
    is_command: bool = False
    goto: str | None = None

    def to_json(self) -> JSON:
        """Return the stored fields, leaving out those that have their defaults."""
        fields: JSON = {"update": self.update}
        if self.is_command:
            fields["command"] = True
        if self.goto:
            fields["goto"] = self.goto
        return fields

    @classmethod
    def from_json(cls, fields: JSON) -> Self:
        """Read the output among an event's stored fields."""
        return cls(fields["update"], fields.get("command", False), fields.get("goto"))


@dataclass
class CallApproved(Event, kind="approval"):
    """A reviewer's decision allows one resolved call to run.

    Attributes:
        gate: The name of the middleware that asked.
        digest: Stands for the tool and its resolved arguments, which are not stored because no filter has seen them.
        given: The names of the arguments that the reviewed call set, as opposed to those that a wrapper adds later.
        is_edit: The reviewer wrote the call.
    """

    call_id: str
    gate: str
    interrupt_id: str
    digest: str
    given: list[str]
    is_edit: bool


@dataclass
class ToolStarted(Event, kind="tool_started"):
    """An attempt begins. This is stored before the function runs. `args` is set if they are not the model's.

    Attributes:
        values: For an idempotent tool in a strict run, a digest of the values that the function gets.
    """

    call_id: str
    tool_name: str
    args: JSON | None = None
    digests: JSON | None = None
    values: str | None = None

    def to_json(self) -> JSON:
        """Return the stored fields, leaving out those that have their defaults."""
        fields: JSON = {"call": self.call_id, "name": self.tool_name}
        if self.args is not None:
            fields["args"] = self.args
        if self.digests is not None:
            fields["digests"] = self.digests
        if self.values is not None:
            fields["values"] = self.values
        return fields

    @classmethod
    def from_json(cls, fields: JSON) -> Self:
        """Build the event from its stored fields."""
        return cls(fields["call"], fields["name"], fields.get("args"), fields.get("digests"), fields.get("values"))


@dataclass
class ToolEnded(Event, kind="tool_ended"):
    """An attempt has ended. A return also has the tool's name and its output, and a raise the exception's class.

    Attributes:
        position: Which of the call's attempts, unless it is the latest. Those of an idempotent tool may overlap.
    """

    call_id: str
    outcome: Outcome
    tool_name: str | None = None
    output: CallOutput | None = None
    error_class: str | None = None
    position: int | None = None

    def to_json(self) -> JSON:
        """Return the stored fields, leaving out those that have their defaults."""
        fields: JSON = {"call": self.call_id, "outcome": self.outcome.value}
        if self.output is not None:
            fields["name"] = self.tool_name
            fields |= self.output.to_json()
        if self.error_class is not None:
            fields["error"] = self.error_class
        if self.position is not None:
            fields["attempt"] = self.position
        return fields

    @classmethod
    def from_json(cls, fields: JSON) -> Self:
        """Build the event from its stored fields."""
        outcome = Outcome(fields["outcome"])
        position = fields.get("attempt")
        if outcome is not Outcome.RETURNED:
            return cls(fields["call"], outcome, error_class=fields.get("error"), position=position)
        return cls(fields["call"], outcome, fields["name"], CallOutput.from_json(fields), position=position)


@dataclass
class CallFinished(Event, kind="tool_result"):
    """A call has its final result, which has been through the wrappers.

    Attributes:
        refused: The call named no tool or had bad arguments, so nothing ran.
        return_direct: The tool succeeded, and asks for the run to end with its result.
    """

    call_id: str
    output: CallOutput
    refused: bool = False
    return_direct: bool = False

    def to_json(self) -> JSON:
        """Return the stored fields, leaving out those that have their defaults."""
        fields: JSON = {"call": self.call_id, **self.output.to_json()}
        if self.refused:
            fields["refused"] = True
        if self.return_direct:
            fields["direct"] = True
        return fields

    @classmethod
    def from_json(cls, fields: JSON) -> Self:
        """Build the event from its stored fields."""
        output = CallOutput.from_json(fields)
        return cls(fields["call"], output, fields.get("refused", False), fields.get("direct", False))


class AgentId(NamedTuple):
    """What tells one sub-agent from another in a log."""

    name: str | None
    tools: list[str]


@dataclass
class ChildLogged(Event, kind="child"):
    """More events of a sub-agent, as their stored texts.

    Attributes:
        scope: The `TaskPath` of the tool that runs the sub-agent.
        key: Tells the sub-agents of that tool apart.
        agent: Set on a log's first events.
        variant: With `agent`, a digest of its prompt, middleware and context. It tells apart runs that look alike.
        input: With `agent`, a digest of the run's input.
    """

    scope: str
    key: str
    events: list[str]
    agent: AgentId | None = None
    variant: str | None = None
    input: str | None = None

    def to_json(self) -> JSON:
        """Return the stored fields, leaving out those that have their defaults."""
        fields: JSON = {"scope": self.scope, "key": self.key, "events": self.events}
        if self.agent is not None:
            fields["agent"] = self.agent._asdict()
        if self.variant is not None:
            fields["variant"] = self.variant
        if self.input is not None:
            fields["input"] = self.input
        return fields

    @classmethod
    def from_json(cls, fields: JSON) -> Self:
        """Build the event from its stored fields."""
        agent = AgentId(**fields["agent"]) if "agent" in fields else None
        return cls(fields["scope"], fields["key"], fields["events"], agent, fields.get("variant"), fields.get("input"))


@dataclass
class ChildOpened(Event, kind="child_opened"):
    """A sub-agent of a strict run starts, or carries on.

    Attributes:
        scope: As in `ChildLogged`, and so is `key`.
        attempt: How many attempts its call has had, counting this one.
        act_count: How often it has started a tool or asked a question so far.
    """

    scope: str
    key: str
    attempt: int
    act_count: int

    @classmethod
    def from_json(cls, fields: JSON) -> Self:
        """Build the event from its stored fields. `batch` is no longer written, and means nothing."""
        return cls(**omit(fields, "batch"))


@dataclass
class ChildFailed(Event, kind="child_failed"):
    """A sub-agent of a strict run has raised, or was cancelled.

    Attributes:
        error: The name of the class.
        ended_tool: The tool has raised that very exception, so its code did not get round the failure.
    """

    scope: str
    key: str
    error: str
    ended_tool: bool = False

    def to_json(self) -> JSON:
        """Return the stored fields, leaving out those that have their defaults."""
        return vars(self) if self.ended_tool else omit(vars(self), "ended_tool")


# Pauses


@dataclass
class Paused(Event, kind="pause"):
    """A task waits for answers. A question that is already pending, as in a batch, is given by its id alone."""

    task: str
    interrupts: Sequence[Interrupt | str]

    def to_json(self) -> JSON:
        """Return the stored fields."""
        return {"task": self.task, "interrupts": [_question_to_json(asked) for asked in self.interrupts]}

    @classmethod
    def from_json(cls, fields: JSON) -> Self:
        """Build the event from its stored fields."""
        return cls(fields["task"], [_question_from_json(asked) for asked in fields["interrupts"]])


@dataclass
class Resumed(Event, kind="resume"):
    """Answers that have passed their checks, by interrupt id."""

    answers: JSON


@dataclass
class StoppedAtBreakpoint(Event, kind="breakpoint"):
    """The run has stopped for `interrupt_before`, and will not stop there again when it carries on."""


def _step_name(step: Step | None) -> str | None:
    return None if step is None else str(step)


def _named_step(name: str | None) -> Step | None:
    return None if name is None else Step.parse(name)


def _question_to_json(asked: Interrupt | str) -> JSON | str:
    if isinstance(asked, str):
        return asked
    return dict(vars(asked)) if asked.binding else omit(vars(asked), "binding")


def _question_from_json(stored: JSON | str) -> Interrupt | str:
    return stored if isinstance(stored, str) else Interrupt(**stored)
