"""Repairs any history into turns that one provider will accept. The caller's messages never change.

Each repair depends only on what comes before it or directly after, so a longer history starts with the same turns,
and prompt caches keep hitting.
"""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from .._internal.json import JSON, dumps
from ..messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from ..messages.arguments import parse_arguments
from ..messages.content import Block, text_block
from ..tools.declarations import MCP_APPROVAL
from ..tools.deferred import ADDS_TOOLS, names_under
from .adjustments import Adjustments
from .approvals import APPROVAL_SENT, ONLY_APPROVED, approves, waiting_answers
from .assistant_content import arrange, check_no_hidden_calls, with_phase
from .call_ids import CallIds
from .client_tools import UNPARSED
from .content import fit_content, mime_type_of
from .imported import note_extras
from .pairing import Call, Pairing, calls_of
from .profile import Profile
from .toolset import renamed
from .wire_toolset import WireToolset

Role = Literal["system", "user", "assistant", "tool"]

NO_RESULT = "This call has no result. It is not known whether it ran."


class Turn(NamedTuple):
    """One side's turn.

    An assistant's blocks are `text`, `tool_call` (`id`, `name`, `args`), `reasoning` and `native`. Any of them has
    the provider's own data under `native` if this provider made it. A tool turn has one `tool_result` (`id`, `name`,
    `content`, `is_error`) for each call of the turn before, in order, with `call` and `artifact` too if that call has
    `native`, and perhaps `adds_tools` (see `deferred.py`) or `is_spent` (see `approvals.py`). Other turns hold text and
    media, and the `native` blocks of what this provider's `import_messages` read.
    """

    role: Role
    blocks: list[Block]


class History:
    """Repairs one history. `origins` are the names under which this provider marks its own data."""

    def __init__(
        self, model: str, profile: Profile, toolset: WireToolset, origins: Sequence[str], notes: Adjustments
    ) -> None:
        self.system: list[Block] = []
        self.turns: list[Turn] = []
        self._profile = profile
        self._toolset = toolset
        self._origins = origins
        self._notes = notes
        self._call_ids = CallIds(model, profile, notes)
        self._paused = False  # The provider paused the latest assistant turn, and expects it back to continue.
        self._waiting_answers: list[ToolMessage] = []

    def read(self, messages: Sequence[BaseMessage]) -> None:
        """Fill `system` and `turns`."""
        if not messages:
            raise ValueError("There is nothing to send: pass a prompt or at least one message.")
        pairing = Pairing(messages, self._notes)
        self._waiting_answers = waiting_answers(messages)
        for position, message in enumerate(messages):
            if message.additional_kwargs:
                note_extras(message, self._notes)
            if isinstance(message, ToolMessage):
                if position in pairing.strays:  # Any other result is added with its call.
                    self._add_stray_result(message)
                continue
            if message.name:
                lossy = isinstance(message, HumanMessage)  # The model can no longer tell speakers apart.
                self._notes.note("message_name", f"The name on a {message.type} message is left out.", lossy=lossy)
            if isinstance(message, AIMessage):
                self._add_reply(message, position, pairing)
            elif isinstance(message, SystemMessage):
                self._add_system(fit_content(message, self._profile, self._notes))
            elif isinstance(message, HumanMessage):
                self._add("user", fit_content(message, self._profile, self._notes, self._origins))
            else:
                raise TypeError(f"A {type(message).__name__} cannot be sent to a model.")
        if self._needs_closing_user_turn():
            self._add_filler("user", "Continue.")

    def instruct(self, instructions: list[Block]) -> None:
        """End the system prompt with `instructions`, and put it where this model takes one."""
        self.system += instructions
        if self._profile.system_role or not self.system:
            return
        self._notes.note("system_message", "The system prompt is sent as user text.")
        prompt = _as_user_text(self.system)
        self.system = []
        if self.turns[0].role == "user":
            self.turns[0].blocks.insert(0, prompt)
        else:
            self.turns.insert(0, Turn("user", [prompt]))

    def called_tools(self) -> list[str]:
        """Return the wire names of the tools that the turns call, each once."""
        names: list[str] = []
        for turn in self.turns:
            if turn.role == "tool":
                names += [result["name"] for result in turn.blocks]
        return list(dict.fromkeys(names))

    # The order of turns.

    def _add(self, role: Role, blocks: list[Block]) -> None:
        if not blocks:
            self._notes.note("empty_turn", "An empty turn is left out.")
            return
        last_role = self.turns[-1].role if self.turns else None
        if role == "assistant":
            if last_role == "assistant" and self._paused:
                self.turns[-1].blocks.extend(blocks)
                return
            if last_role in (None, "assistant") and self._profile.strict_turns:
                self._add_filler("user", "Continue.")
        elif role == "user":
            if last_role == "user" and self._profile.strict_turns:
                self._notes.note("turn_order", "Neighbouring user turns are sent as one.")
                self.turns[-1].blocks.extend(blocks)
                return
            if last_role == "tool" and not self._profile.user_after_results:
                self._add_filler("assistant", "OK.")
        self.turns.append(Turn(role, blocks))

    def _add_filler(self, role: Role, text: str) -> None:
        self._notes.note("turn_order", f"The {role} turn {text!r} is added, as turns must alternate.")
        self.turns.append(Turn(role, [text_block(text)]))

    def _needs_closing_user_turn(self) -> bool:
        if not self.turns:
            return True
        ends_with_assistant = self.turns[-1].role == "assistant"
        return ends_with_assistant and self._profile.strict_turns and not self._paused

    # System messages.

    def _add_system(self, blocks: list[Block]) -> None:
        texts = [block for block in blocks if block["type"] == "text"]
        attachments = [block for block in blocks if block["type"] != "text"]
        if blocks and not self.turns:
            self.system += texts
        elif (self._profile.system_role and self._profile.system_anywhere) or not blocks:
            self._add("system", texts)
        elif texts:
            self._notes.note("system_message", "A system message in mid-conversation is sent as user text.")
            self._add("user", [_as_user_text(texts)])
        if attachments:
            self._notes.note("media", "An attachment of a system message is sent in a user turn.")
            self._add("user", attachments)

    # Replies and their calls.

    def _add_reply(self, message: AIMessage, position: int, pairing: Pairing) -> None:
        calls = calls_of(message)
        if message.additional_kwargs and not calls:
            check_no_hidden_calls(message)
        call_blocks = list(map(self._call_block, calls))
        if isinstance(message.content, str):
            blocks = fit_content(message, self._profile, self._notes) + call_blocks
        else:
            ids = [call["id"] for call in calls]
            blocks = arrange(message.content, ids, call_blocks, self._origins, self._notes)

        metadata = message.response_metadata
        is_own = metadata.get("origin") in self._origins
        if is_own and metadata.get("phase"):
            blocks = [with_phase(block, metadata["phase"]) for block in blocks]
        self._add("assistant", blocks)
        self._paused = is_own and bool(blocks) and metadata.get("paused", False)
        if not calls:
            return

        results = {}
        attachments: list[Block] = []
        for number, call_block in enumerate(call_blocks):
            answer = pairing.results.get((position, number))
            results[call_block["id"]] = self._result_block(calls[number], call_block, answer, attachments)
        # The calls stand in the order of their marks, and the results must follow that order.
        ordered = [results[block["id"]] for block in blocks if block["type"] == "tool_call"]
        self.turns.append(Turn("tool", ordered))
        if attachments:
            self._add("user", attachments)

    def _call_block(self, call: Call) -> Block:
        call_id = self._call_ids.assign(call["id"])
        args = call["args"]
        if call.get("partial"):  # A preview's values may be cut short, so they must not pass for the model's own.
            args = dumps(args)[:-1]
        if isinstance(args, str):
            self._notes.note("invalid_call", f"The invalid call {call['id']!r} is sent with an object for arguments.")
            args = _as_object(args)
        aliases = self._toolset.parameter_aliases.get(call["name"])
        if aliases:
            args = renamed(args, aliases)
        return {"type": "tool_call", "id": call_id, "name": self._toolset.wire_name(call["name"]), "args": args}

    # Results.

    def _result_block(self, call: Call, sent: Block, answer: ToolMessage | None, attachments: list[Block]) -> Block:
        """Return the result for `call`, which is sent as `sent`. Media that it cannot hold go to `attachments`."""
        if answer is None:
            self._notes.note("missing_result", f"The call {call['id']!r} has no result, so an error result says so.")
            content = [text_block(_missing_result(call))]
            failed = True
        else:
            content = fit_content(answer, self._profile, self._notes, self._origins)
            failed = answer.status == "error"
            if not isinstance(answer.content, str):
                content = [self._fit_in_result(block, sent, failed, attachments) for block in content]
        if not content:
            self._notes.note("empty_result", "An empty result is sent as a few words that say so.")
            text = "The tool failed." if failed else "(no output)"
            content = [text_block(text)]
        result = {"type": "tool_result", "id": sent["id"], "name": sent["name"], "content": content, "is_error": failed}
        if "native" in sent:
            result["call"] = sent
            result["artifact"] = answer.artifact if answer else None
        if answer is not None and answer.additional_kwargs and not failed:
            added = [name for name in names_under(ADDS_TOOLS, answer) if name in self._toolset.tools]
            result["adds_tools"] = [self._toolset.wire_name(name) for name in added]
        if call["name"] == MCP_APPROVAL and answer is not None:
            result["is_spent"] = self._is_spent(answer)
            if "native" not in sent and approves(answer.text, sent["args"]):
                content.append(text_block(ONLY_APPROVED))  # Another provider's model would take it for the deed.
        return result

    def _is_spent(self, answer: ToolMessage) -> bool:
        is_waiting = any(answer is waiting for waiting in self._waiting_answers)
        return not is_waiting or bool(answer.additional_kwargs.get(APPROVAL_SENT))

    def _fit_in_result(self, block: Block, call: Block, failed: bool, attachments: list[Block]) -> Block:
        if block["type"] == "text":
            return block
        if block["type"] == "native":
            takes_blocks = not failed and re.fullmatch(self._profile.result_media, "image/png")
            return block if takes_blocks else text_block(dumps(block["native"]))
        if not failed and re.fullmatch(self._profile.result_media, mime_type_of(block)):
            return block
        self._notes.note("media", f"An attachment in the result of {call['name']} is sent in a user turn after it.")
        attachments.append(text_block(f"[Attachment from the result of call {call['id']} to {call['name']}]"))
        attachments.append(block)
        return text_block(f"[The {block['type']} follows these results.]")

    def _add_stray_result(self, message: ToolMessage) -> None:
        self._notes.note("stray_result", f"The result for {message.tool_call_id!r} has no call: sent as text.")
        outcome = "Error from" if message.status == "error" else "Result of"
        tool = message.name or "a tool"
        label = text_block(f"[{outcome} an earlier call to {tool}]")
        self._add("user", [label, *fit_content(message, self._profile, self._notes)])


def _as_user_text(system: list[Block]) -> Block:
    text = "\n".join(block["text"] for block in system)
    return text_block(f"<system>\n{text}\n</system>")


def _as_object(arguments: str) -> JSON:
    try:
        return parse_arguments(arguments)
    except ValueError:
        return {UNPARSED: arguments}


def _missing_result(call: Call) -> str:
    """Return what to tell the model about a call that has no result."""
    reason = call.get("error")
    if not reason and call.get("partial"):
        reason = "It was cut off."
    if reason:
        return f"This call has no result, as it was not run. {reason}"
    return NO_RESULT
