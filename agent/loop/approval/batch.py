"""One question about all the gated calls of a reply, which every call of the reply waits for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from toolcall.messages import ToolCall

from ...hooks.pauses import question_ids
from ...hooks.requests import ToolCallRequest
from ...hooks.scope import RunHandle
from ...hooks.stack import Gate
from ...threads.events import NoteWritten
from ...threads.interrupts import Interrupt
from ..offered import Tools
from ..once import Once
from ..resolution import ResolvedCall, Resolver
from .coverage import defers_to_own_gates
from .questions import Questions, Subject, fingerprint, question_key


@dataclass(frozen=True)
class Batch:
    """The calls that a gate asks about together.

    Attributes:
        positions: The place of each in `requests`, and so in the answer, by the call's id.
    """

    gate: Gate
    interrupt_id: str
    requests: list[ToolCallRequest]
    positions: dict[str, int]


class Batches:
    """Works out each gate's batch and its question once, however many calls ask for them."""

    def __init__(
        self, run: RunHandle, gates: Sequence[Gate], tools: Tools, resolver: Resolver, questions: Questions
    ) -> None:
        self._run = run
        self._own_gates = [gate for gate in gates if not gate.is_inherited]
        self._tools = tools
        self._resolver = resolver
        self._questions = questions
        self._batches: Once[tuple[list[ToolCall], Batch | None]] = Once(run.mode)
        self._written: Once[Interrupt] = Once(run.mode)

    async def find(self, gate: Gate, request: ToolCallRequest) -> Batch | None:
        """Return the gate's batch among the calls in `request.batch`, unless it asks about none of them."""
        calls = list(request.batch)

        async def choose() -> tuple[list[ToolCall], Batch | None]:
            # The calls are kept too, so that their ids in the key stay theirs.
            return calls, await self._choose(gate, request)

        _, batch = await self._batches.get((gate.name, *map(id, calls)), choose)
        return batch

    async def question(self, batch: Batch) -> Interrupt:
        """Return the question about a batch."""
        return await self._written.get(batch.interrupt_id, partial(self._write, batch))

    async def _choose(self, gate: Gate, request: ToolCallRequest) -> Batch | None:
        candidates = [self._sibling(request, call) for call in request.batch if self._batches_tool(gate, call["name"])]
        if not candidates:
            return None

        verdicts = await self._verdicts(gate, candidates)
        requests = [candidate for candidate, is_needed in zip(candidates, verdicts, strict=True) if is_needed]
        if not requests:
            return None
        calls = [each.tool_call for each in requests]
        interrupt_id = next(question_ids(self._run, question_key(gate, calls, may_edit=True)))
        positions = {call["id"]: position for position, call in enumerate(calls)}
        return Batch(gate, interrupt_id, requests, positions)

    def _batches_tool(self, gate: Gate, tool_name: str) -> bool:
        rule = gate.rule_for(tool_name)
        if rule is None or not rule.batched:
            return False
        if defers_to_own_gates(gate, self._run):
            return all(own.rule_for(tool_name) is None for own in self._own_gates)
        return True

    def _sibling(self, request: ToolCallRequest, call: ToolCall) -> ToolCallRequest:
        tool = self._tools.get(call["name"])
        if tool is None and request.tool is not None and request.tool.name == call["name"]:
            tool = request.tool  # A screen has supplied it.
        return replace(request, tool_call=call, tool=tool)

    async def _verdicts(self, gate: Gate, candidates: list[ToolCallRequest]) -> list[bool]:
        """Return which calls need review. This is stored, so that the answer still fits if `when` changes its mind."""
        log = self._run.log
        key = f"batch/{fingerprint([each.tool_call for each in candidates])}"
        stored: list[bool] | None = log.state.notes["run"].get(gate.name, {}).get(key)
        if stored is not None:
            return stored

        verdicts = []
        for candidate in candidates:
            call = self._resolver.for_review(candidate)
            # An invalid call goes back to the model, and not to a person.
            is_needed = isinstance(call, ResolvedCall) and await self._questions.is_needed(_subject(gate, call))
            verdicts.append(is_needed)
        log.record(NoteWritten(gate.name, "run", key, verdicts))
        return verdicts

    async def _write(self, batch: Batch) -> Interrupt:
        subjects = []
        for request in batch.requests:
            call = self._resolver.for_review(request)
            if not isinstance(call, ResolvedCall):  # It was valid when the batch was chosen.
                call = self._resolver.without_tool(request)
            subjects.append(_subject(batch.gate, call))
        return await self._questions.write(batch.interrupt_id, subjects)


def _subject(gate: Gate, call: ResolvedCall) -> Subject:
    rule = gate.rule_for(call.request.tool_call["name"])
    assert rule is not None
    return Subject(gate, rule, call)
