"""What happens to everything on its way into the log: it is converted, given ids and filtered."""

import copy
import itertools
import uuid
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from toolcall import AIMessage, BaseMessage, HumanMessage, RemoveMessage, ToolMessage, convert_to_messages
from toolcall._internal.json import JSON
from toolcall.messages.types import all_calls
from toolcall.tracing.operations import without_content
from toolcall.wire.names import fresh_id

from ..errors import ResumeError
from ..hooks.pauses import current
from ..hooks.runtime import admitting

if TYPE_CHECKING:
    from .run import Run


class Admission:
    """One run's door to its journal."""

    def __init__(self, run: "Run") -> None:
        self._run = run
        self._filters = run.agent.stack.hooks["filter_message"]
        self._id_numbers = itertools.count(uuid.uuid4().int)  # Drawn once, since a system call lets other threads in.
        outer = current.get()
        self.called_from: str = f"{outer.run.admit.called_from}/{outer.name}" if outer and outer.in_tool else ""

    def new_id(self) -> str:
        """An id for a message that has none. It never goes to a provider."""
        return f"{next(self._id_numbers):032x}"

    async def update(self, update: Mapping[str, Any] | None) -> JSON:
        """`update` with only its declared keys, and its messages ready to store. The caller's are not changed."""
        admitted = {key: value for key, value in (update or {}).items() if key in self._run.agent.schema.hints}
        if "messages" in admitted:
            renamed: dict[str, list[str]] = {}
            taken: set[str] = set()
            messages = [self._identified(m, renamed, taken) for m in convert_to_messages(admitted["messages"] or [])]
            admitted["messages"] = await self._messages(messages) if self._filters else messages
        return admitted

    async def _messages(self, messages: list[BaseMessage]) -> list[BaseMessage]:
        token = admitting.set([message for message in messages if not isinstance(message, RemoveMessage)])
        try:
            return [await self.message(message) for message in messages]
        finally:
            admitting.reset(token)

    async def message(self, message: Any) -> Any:
        """`message` after every `filter_message`."""
        if isinstance(message, RemoveMessage):
            return message
        for hook in self._filters:
            with without_content():
                filtered = await hook.call(message, self._run.runtime, blocking=self._run.blocking)
            if filtered is None or filtered is message:
                continue
            if not isinstance(filtered, BaseMessage) or filtered.type != message.type:
                raise TypeError(f"{hook.label} must return None or a {type(message).__name__}, not {filtered!r:.80}.")
            filtered.id, message = message.id, filtered
        return message

    async def arguments(self, name: str, args: JSON, **about: Any) -> JSON:
        """Arguments that did not come from a stored reply, filtered as a reply's would be."""
        call: Any = {"name": name, "args": args, "id": "call"}
        reply = await self.message(AIMessage(tool_calls=[call], additional_kwargs=about))
        return reply.tool_calls[0]["args"] if reply.tool_calls else {}

    async def error_text(self, error: BaseException) -> str:
        """What may be shown of an exception, filtered as an error result would be."""
        name = type(error).__name__
        try:
            return str((await self.message(ToolMessage(f"{name}: {error}", tool_call_id="", status="error"))).text)
        except Exception:  # The filter refuses the text, and must not hide the error itself.
            return name

    async def answer(self, answer: Any) -> Any:
        """An answer to a pause, whose texts and numbers are filtered as a user's message would be."""
        if not self._filters:
            return answer
        if isinstance(answer, str | int | float) and not isinstance(answer, bool):
            text = answer if isinstance(answer, str) else str(answer)
            return answer if (filtered := (await self.message(HumanMessage(text))).text) == text else filtered
        if type(answer) in (list, tuple):
            return type(answer)([await self.answer(item) for item in answer])
        if not isinstance(answer, dict):
            return answer
        if isinstance(edit := answer.get("edited_action"), dict) and edit.keys() == {"name", "args"}:
            return {**answer, "edited_action": {**edit, "args": await self._edited(**edit)}}
        return {key: item if key == "type" else await self.answer(item) for key, item in answer.items()}

    async def _edited(self, name: str, args: JSON) -> JSON:
        """A reviewer's arguments. Filters are also given the questions, to tell what the reviewer has added."""
        journal = self._run.journal
        shown = [asked.value for asked in journal.pending.values()]
        filtered = await self.arguments(name, copy.deepcopy(args), written_by="reviewer", shown=shown)
        paused = tuple(task + mark for task in journal.waiting for mark in "/~")
        # A nested agent's call does not pass this agent's wrappers, which alone could undo a filter's change.
        if filtered != args and any(scope.startswith(paused) for scope in journal.children):
            raise ResumeError("The edit is refused. A filter changes it, and a nested agent would run it so changed.")
        return filtered

    def _identified(self, message: BaseMessage, renamed: dict[str, list[str]], taken: set[str]) -> BaseMessage:
        """A copy with an id, whose calls have ids that are unique in the thread."""
        message = copy.copy(message)
        message.id = message.id or self.new_id()
        if isinstance(message, ToolMessage) and renamed.get(message.tool_call_id):
            message.tool_call_id = renamed[message.tool_call_id].pop(0)
        if not isinstance(message, AIMessage):
            return message
        owners = self._run.journal.call_owners
        message.tool_calls = [call.copy() for call in message.tool_calls]
        message.invalid_tool_calls = [call.copy() for call in message.invalid_tool_calls]
        ids: dict[str, list[str]] = {}
        for call in all_calls(message):
            given = call["id"]
            if not given or given in taken or owners.get(given, message.id) != message.id:
                call["id"] = fresh_id(f"{given}/{len(owners)}/{len(taken)}", owners, taken)
            taken.add(call["id"])
            ids.setdefault(given, []).append(call["id"])
        renamed |= ids
        if not isinstance(message.content, str):
            marks = {given: new[0] for given, new in ids.items()}
            message.content = [
                {**block, "id": marks[block["id"]]}
                if block["type"] == "tool_call" and block.get("id") in marks
                else block
                for block in message.content
            ]
        return message
