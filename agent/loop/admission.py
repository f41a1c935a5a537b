"""What happens to everything on its way into the log: it is converted, given ids and filtered."""

import copy
import itertools
import uuid
from collections.abc import Mapping, Sequence
from typing import Any

from toolcall import AIMessage, BaseMessage, RemoveMessage, ToolMessage, convert_to_messages
from toolcall._internal.json import JSON
from toolcall._internal.mode import Mode
from toolcall.messages.types import all_calls
from toolcall.tracing.filters import without_content
from toolcall.wire.imported import without_stale_layout
from toolcall.wire.names import id_in_place_of

from ..errors import ResumeError
from ..hooks.filters import FilterContext, FilterKind, check_filtered
from ..hooks.placeholders import reveal
from ..hooks.runtime import Runtime
from ..hooks.scope import require_scope
from ..hooks.stack import Stack
from ..threads.interrupts import Interrupt
from ..threads.state import ThreadState
from ..threads.tasks import is_within


class Admission:
    """Prepares values for one run's log. The caller's own objects are never changed."""

    def __init__(self, state: ThreadState, stack: Stack, runtime: Runtime[Any], mode: Mode) -> None:
        self._state = state
        self._filters = stack.filters
        self._pause_filters = stack.pause_filters
        self._runtime = runtime
        self._mode = mode
        # Randomness is drawn once for the run, since each system call lets other threads in.
        self._id_numbers = itertools.count(uuid.uuid4().int)

    def new_id(self) -> str:
        """Return an id for a message that has none. It never goes to a provider."""
        return f"{next(self._id_numbers):032x}"

    async def update(self, update: Mapping[str, Any] | None) -> JSON:
        """Return `update` with only its declared keys, and with its messages ready to store."""
        declared = self._state.schema.hints
        admitted = {key: value for key, value in (update or {}).items() if key in declared}
        if "messages" not in admitted:
            return admitted

        call_ids = _CallIds(self._state.call_owners)
        messages = []
        for given in convert_to_messages(admitted["messages"] or []):
            message = copy.copy(without_stale_layout(given))
            message.id = message.id or self.new_id()
            call_ids.make_unique(message)
            messages.append(message)

        if self._filters:
            arriving = [message for message in messages if not isinstance(message, RemoveMessage)]
            messages = [await self.message(message, arriving) for message in messages]
        admitted["messages"] = messages
        return admitted

    async def message(self, message: Any, arriving: Sequence[BaseMessage] = ()) -> Any:
        """Return a message after the filters."""
        if not self._filters or isinstance(message, RemoveMessage):
            return message
        return await self._filter(message, FilterContext("message", self._runtime, arriving=arriving))

    async def arguments(self, tool_name: str, args: JSON) -> JSON:
        """Return the arguments that a wrapper gave a call, after the filters."""
        filtered: JSON = await self._filter(args, FilterContext("arguments", self._runtime, tool_name))
        return filtered

    async def error_text(self, text: str) -> str:
        """Return the text of an error after the filters."""
        filtered: str = await self._filter(text, FilterContext("error", self._runtime))
        return filtered

    async def describe_error(self, error: BaseException) -> str:
        """Return what may be shown of an exception."""
        name = type(error).__name__
        try:
            return await self.error_text(f"{name}: {error}")
        except Exception:  # A filter refuses the text, which must not hide the error itself.
            return name

    async def question(self, question: Interrupt) -> Any:
        """Return the value of a question after the filters."""
        return await self._filter_pause(question.value, "review" if question.reviews else "question")

    async def answer(self, answer: Any, question: Interrupt) -> Any:
        """Return the answer to a question after the filters."""
        if not self._filters:
            return answer
        if question.reviews or _holds_edit(answer):
            return await self._decisions(answer)
        return await self._filter_pause(answer, "answer")

    async def _decisions(self, part: Any) -> Any:
        """Filter the messages and the edits in some decisions, and leave their form as it is."""
        if type(part) in (list, tuple):
            return type(part)([await self._decisions(item) for item in part])
        if not isinstance(part, dict):
            return await self._filter_pause(part, "answer")
        if _is_edit(part):
            edit = part["edited_action"]
            args = await self._edited_arguments(edit["name"], edit["args"])
            return {**part, "edited_action": {**edit, "args": args}}

        filtered = dict(part)
        for key, item in part.items():
            if key != "type":
                filtered[key] = await self._decisions(item)
        return filtered

    async def _edited_arguments(self, tool_name: str, args: JSON) -> JSON:
        questions = [question.value for question in self._state.progress.pending.values()]
        context = FilterContext("edit", self._runtime, tool_name, questions=questions)
        filtered: JSON = await self._filter(copy.deepcopy(args), context)
        # A nested agent's call does not pass this agent's wrappers, which alone could undo any other change.
        run = require_scope("an edit").run
        if reveal(run, filtered) != reveal(run, args) and self._nested_agent_is_waiting():
            raise ResumeError("The edit is refused. A filter changes it, and a nested agent would run it so changed.")
        return filtered

    def _nested_agent_is_waiting(self) -> bool:
        progress = self._state.progress
        for task in progress.waiting:
            if any(is_within(path, task) for path in progress.children):
                return True
        return False

    async def _filter_pause(self, value: Any, kind: FilterKind) -> Any:
        """A question or an answer may be of any type, and a number that a filter replaces becomes text."""
        if value is None or isinstance(value, bool):
            return value
        for hook in self._pause_filters:
            with without_content():
                filtered = await hook.filter(value, FilterContext(kind, self._runtime), self._mode)
            if filtered is not None:
                value = filtered
        return value

    async def _filter(self, value: Any, context: FilterContext) -> Any:
        for hook in self._filters:
            with without_content():
                filtered = await hook.filter(value, context, self._mode)
            if filtered is None or filtered is value:
                continue
            check_filtered(filtered, value, hook.label)
            if context.kind == "message":
                filtered.id = value.id
            value = filtered
        return without_stale_layout(value) if context.kind == "message" else value


def _is_edit(decision: JSON) -> bool:
    edit = decision.get("edited_action")
    return isinstance(edit, dict) and edit.keys() == {"name", "args"}


def _holds_edit(answer: Any) -> bool:
    """Return whether the answer to a plain `interrupt` has a decision to edit, as a gate of one's own may take."""
    if isinstance(answer, dict):
        return _is_edit(answer) or any(map(_holds_edit, answer.values()))
    return type(answer) in (list, tuple) and any(map(_holds_edit, answer))


class _CallIds:
    """Gives the calls in one update ids that are unique in the thread, and their results the same ones."""

    def __init__(self, owners: Mapping[str, str | None]) -> None:
        self._owners = owners
        self._taken: set[str] = set()
        self._awaiting_result: dict[str, list[str]] = {}

    def make_unique(self, message: BaseMessage) -> None:
        """Change the ids in `message`, which is a shallow copy of the caller's."""
        if isinstance(message, AIMessage):
            self._rename_calls(message)
        elif isinstance(message, ToolMessage) and self._awaiting_result.get(message.tool_call_id):
            message.tool_call_id = self._awaiting_result[message.tool_call_id].pop(0)

    def _rename_calls(self, reply: AIMessage) -> None:
        reply.tool_calls = [call.copy() for call in reply.tool_calls]
        reply.invalid_tool_calls = [call.copy() for call in reply.invalid_tool_calls]
        new_ids: dict[str, list[str]] = {}
        for call in all_calls(reply):
            given = call["id"]
            if not self._is_free(given, reply):
                seed = f"{given}/{len(self._owners)}/{len(self._taken)}"
                call["id"] = id_in_place_of(given, seed, self._owners, self._taken)
            self._taken.add(call["id"])
            new_ids.setdefault(given, []).append(call["id"])
        self._awaiting_result |= new_ids

        if not isinstance(reply.content, str):
            reply.content = [_renamed_block(block, new_ids) for block in reply.content]

    def _is_free(self, call_id: str, reply: AIMessage) -> bool:
        if not call_id or call_id in self._taken:
            return False
        return self._owners.get(call_id, reply.id) == reply.id


def _renamed_block(block: Any, new_ids: Mapping[str, list[str]]) -> Any:
    """A `tool_call` block marks the place of a call in the content, by the call's id."""
    if block["type"] == "tool_call" and block.get("id") in new_ids:
        return {**block, "id": new_ids[block["id"]][0]}
    return block
