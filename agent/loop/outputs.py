"""A call's output in its two forms: what tools and wrappers return, and what the log keeps."""

import copy
from typing import Any

from toolcall import ToolMessage, convert_to_messages
from toolcall._internal.json import JSON
from toolcall.messages.blocks import text_block

from ..hooks.requests import Command
from ..threads.events import CallOutput
from ..threads.state import ThreadState
from .admission import Admission

Output = ToolMessage | Command


def error_result(call: Any, text: str) -> ToolMessage:
    """Return the result that tells the model why `call` has no other."""
    return ToolMessage(text, tool_call_id=call["id"], name=call["name"], status="error")


def require_output(output: Any, label: str) -> Output:
    """Return what the tool or wrapper `label` returned, or raise if a call cannot end with it."""
    if not isinstance(output, ToolMessage | Command):
        raise TypeError(f"{label} returned {output!r:.80}. Return what handler(request) gives, or a ToolMessage.")
    return output


def with_text(output: Any, call_id: str, before: str = "", after: str = "") -> Any:
    """Return a copy of a call's output with more text around the content of its result."""
    if isinstance(output, Command) and output.update and "messages" in output.update:
        given = convert_to_messages(output.update["messages"])
        own = results_for(call_id, {"messages": given})
        messages = [with_text(message, call_id, before, after) if message in own else message for message in given]
        return Command(update={**output.update, "messages": messages}, goto=output.goto)
    if not isinstance(output, ToolMessage):
        return output

    result = copy.copy(output)
    if isinstance(result.content, str):
        result.content = before + result.content + after
        return result
    result.content = list(result.content)
    if before:
        result.content.insert(0, text_block(before))
    if after:
        result.content.append(text_block(after))
    return result


def results_for(call_id: str, update: JSON) -> list[ToolMessage]:
    """Return the messages in an update that answer a call."""
    messages = update.get("messages", ())
    return [message for message in messages if isinstance(message, ToolMessage) and message.tool_call_id == call_id]


async def to_logged(output: Output, call: Any, admit: Admission, state: ThreadState) -> CallOutput:
    """Return the output of `call` as the log keeps it: addressed to the call, with ids, and filtered."""
    if isinstance(output, ToolMessage):
        result = copy.copy(output)
        result.tool_call_id = call["id"]
        result.name = output.name or call["name"]
        if not result.id or result.id in state.message_ids:
            result.id = admit.new_id()
        return CallOutput({"messages": [await admit.message(result)]})

    if output.goto not in (None, "end", "__end__", "model"):
        raise ValueError(f'A tool\'s Command can go to "end" or "model", not to {output.goto!r}.')
    update = await admit.update(output.update)
    for result in results_for(call["id"], update):
        result.name = result.name or call["name"]
    goto = output.goto and output.goto.strip("_")
    return CallOutput(update, is_command=True, goto=goto)


def from_logged(logged: CallOutput) -> Output:
    """Return what a tool returned, as a copy that wrappers may edit."""
    if logged.is_command:
        return Command(update=dict(logged.update), goto=logged.goto)
    result: ToolMessage = logged.update["messages"][0]
    return copy.copy(result)


class FilteredOutput:
    """A tool's output and its logged form, kept so that the filters need not see it twice."""

    def __init__(self, output: Output, logged: CallOutput) -> None:
        self.logged = logged
        self._parts = _replaceable_parts(output)

    def stands_for(self, output: Output) -> bool:
        """Return whether `output` is still what the tool returned, after the wrappers."""
        parts = _replaceable_parts(output)
        if parts is None or self._parts is None:
            return False
        # Compared by identity, since an artifact may not support `==`.
        return all(before is after for before, after in zip(self._parts, parts, strict=True))

    def lend_ids(self, output: Output, final: CallOutput) -> None:
        """Give the messages that `output` left without ids those of the first logging, so that each is stored once."""
        given = [output] if isinstance(output, ToolMessage) else (output.update or {}).get("messages")
        messages = final.update.get("messages", ())
        taken = {message.id for message in messages}
        earlier = self.logged.update.get("messages", ())
        for original, message, first in zip(convert_to_messages(given or []), messages, earlier, strict=False):
            if not original.id and first.type == message.type == "tool" and first.id not in taken:
                message.id = first.id


def _replaceable_parts(output: Output) -> tuple[Any, ...] | None:
    """Return `None` for blocks or a `Command`, in which an edit in place would go unnoticed."""
    if isinstance(output, ToolMessage) and isinstance(output.content, str):
        return output.content, output.status, output.artifact, output.name, output.id
    return None
