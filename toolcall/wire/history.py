"""Any history, repaired into turns that one provider will take. The caller's messages never change.

Each repair depends only on what comes before it or directly after, so a longer history starts with the same turns,
and prompt caches keep hitting.
"""

import base64
import re
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from .._internal.json import JSON, dumps, omit
from ..messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from ..messages.arguments import parse_arguments
from ..messages.content import CHARSET, MEDIA, Block, text_block
from .adjustments import Adjustments
from .names import fresh_id
from .profile import Profile
from .toolset import WireToolset

Role = Literal["system", "user", "assistant", "tool"]

NO_RESULT = "This call has no result. It is not known whether it ran."
_BLANK = "Blank text is left out."
_MISPLACED = "An assistant's message has a call in {} but not in its tool_calls, so it would be lost. Put it there."
_THOUGHTS = ("reasoning", "thinking", "redacted_thinking")
_TEXTUAL = re.compile(r"text/.*|application/(.*\+)?(json|xml|yaml)")


class Turn(NamedTuple):
    """One side's turn.

    An assistant's blocks are `text`, `tool_call` (`id`, `name`, `args`), `reasoning` and `native`. Any of them has
    the provider's own data under `native` if this provider made it. A tool turn has one `tool_result` (`id`, `name`,
    `content`, `is_error`) for each call of the turn before, in order. Other turns hold text and media.
    """

    role: Role
    blocks: list[Block]


class History:
    """Repairs one history. `origins` are the names under which this provider marks its own data."""

    def __init__(self, profile: Profile, toolset: WireToolset, origins: Sequence[str], notes: Adjustments) -> None:
        self.profile, self.toolset, self.origins, self.notes = profile, toolset, origins, notes
        self.system: list[Block] = []
        self.turns: list[Turn] = []
        self._ids: set[str] = set()
        self._id_fits = re.compile(profile.call_id).fullmatch
        self._paused = False

    def read(self, messages: Sequence[BaseMessage]) -> None:
        """Fill `system` and `turns`."""
        results, strays = _pair(messages, self.notes)
        for position, message in enumerate(messages):
            if isinstance(message, ToolMessage):
                if position in strays:  # Any other has gone in after its call.
                    self._stray(message)
                continue
            if message.name:
                lossy = isinstance(message, HumanMessage)  # The model can no longer tell speakers apart.
                self.notes.note("message_name", f"The name on a {message.type} message is left out.", lossy=lossy)
            if isinstance(message, AIMessage):
                self._reply(message, position, results)
            elif isinstance(message, SystemMessage):
                self._instruction(self._content(message))
            elif isinstance(message, HumanMessage):
                self._add("user", self._content(message))
            else:
                raise TypeError(f"A {type(message).__name__} cannot be sent to a model.")
        if not self.turns and not messages:
            raise ValueError("There is nothing to send: pass a prompt or at least one message.")
        if not self.turns or (self.profile.strict_turns and self.turns[-1].role == "assistant" and not self._paused):
            self._filler("user", "Continue.")

    def _add(self, role: Role, blocks: list[Block]) -> None:
        if not blocks:
            self.notes.note("empty_turn", "An empty turn is left out.")
            return
        last = self.turns[-1].role if self.turns else None
        if role == "assistant" and last == "assistant" and self._paused:
            self.turns[-1].blocks.extend(blocks)
            return
        if role == "assistant" and last in (None, "assistant") and self.profile.strict_turns:
            self._filler("user", "Continue.")
        elif role == "user" and last == "tool" and not self.profile.user_after_results:
            self._filler("assistant", "OK.")
        elif role == "user" and last == "user" and self.profile.strict_turns:
            self.notes.note("turn_order", "Neighbouring user turns are sent as one.")
            self.turns[-1].blocks.extend(blocks)
            return
        self.turns.append(Turn(role, blocks))

    def _stray(self, message: ToolMessage) -> None:
        self.notes.note("stray_result", f"The result for {message.tool_call_id!r} has no call: sent as text.")
        label = f"{'Error from' if message.status == 'error' else 'Result of'} an earlier call"
        self._add("user", [text_block(f"[{label} to {message.name or 'a tool'}]"), *self._content(message)])

    def _filler(self, role: Role, text: str) -> None:
        self.notes.note("turn_order", f"The {role} turn {text!r} is added, as turns must alternate.")
        self.turns.append(Turn(role, [text_block(text)]))

    def _instruction(self, blocks: list[Block]) -> None:
        text = [block for block in blocks if block["type"] == "text"]
        if not blocks:
            self._add("system", blocks)
        elif not self.turns:
            self.system += text
        elif self.profile.system_anywhere:
            self._add("system", text)
        elif text:
            self.notes.note("system_message", "A system message in mid-conversation is sent as user text.")
            self._add("user", [text_block("<system>\n" + "\n".join(block["text"] for block in text) + "\n</system>")])
        if len(text) < len(blocks):
            self.notes.note("media", "An attachment of a system message is sent in a user turn.")
            self._add("user", [block for block in blocks if block["type"] != "text"])

    def _reply(self, message: AIMessage, position: int, results: dict[tuple[int, int], ToolMessage]) -> None:
        asked: list[Any] = [*message.tool_calls, *message.invalid_tool_calls]
        extra = message.additional_kwargs
        if extra and not asked and (extra.get("tool_calls") or any((extra.get("function_call") or {}).values())):
            raise ValueError(_MISPLACED.format("additional_kwargs"))
        calls = list(map(self._call, asked))
        if isinstance(message.content, str):
            blocks = self._content(message) + calls if message.content else calls.copy()
        else:
            blocks = self._arranged(message.content, [call["id"] for call in asked], calls)
        own = message.response_metadata.get("origin") in self.origins
        if own and (phase := message.response_metadata.get("phase")):
            blocks = [b | {"native": {"phase": phase, **b.get("native", {})}} if "text" in b else b for b in blocks]
        self._add("assistant", blocks)
        self._paused = own and bool(blocks) and message.response_metadata.get("paused", False)
        if calls:
            moved: list[Block] = []
            answers = [self._result(call, asked[n], results.get((position, n)), moved) for n, call in enumerate(calls)]
            if not isinstance(message.content, str):  # The calls stand in the order of their marks.
                placed = {answer["id"]: answer for answer in answers}
                answers = [placed[block["id"]] for block in blocks if block["type"] == "tool_call"]
            self.turns.append(Turn("tool", answers))
            if moved:
                self._add("user", moved)

    def _arranged(self, content: list[Block], ids: list[str], calls: list[Block]) -> list[Block]:
        """An assistant's blocks in order, with each call at its mark and only this provider's own opaque data."""
        blocks: list[Block] = []
        waiting = list(zip(ids, calls, strict=True))
        for block in content:
            kind = block["type"]
            own = block.get("origin") in self.origins and "native" in block
            if "origin" in block and not own:
                self.notes.note("foreign_data", f"Reasoning and server-tool data from {block['origin']} stays there.")
            if kind == "tool_call":
                at = next((n for n, (call_id, _) in enumerate(waiting) if call_id == block.get("id")), None)
                if at is not None:
                    blocks.append(call := waiting.pop(at)[1])
                    call |= {"native": block["native"]} if own else {}
                elif "name" in block:  # A whole call, and not the mark of one that has been removed.
                    raise ValueError(_MISPLACED.format("its content"))
            elif kind == "text":
                if block["text"].strip():
                    blocks.append(block if own else omit(block, "native", "origin"))
                elif blocks and blocks[-1]["type"] == "text":  # It may be all that parts two words.
                    blocks[-1] = blocks[-1] | {"text": blocks[-1]["text"] + block["text"]}
                    self.notes.note("blank_text", "Blank text is joined to the text before it.")
                else:
                    self.notes.note("blank_text", _BLANK)
            elif own:
                blocks.append(block)
            elif "origin" not in block:
                lossy = kind not in _THOUGHTS and block.get("call_id", block.get("id")) not in ids
                self.notes.note("content", f"An assistant's {kind!r} block is left out.", lossy=lossy)
        blocks += [call for _, call in waiting]
        while blocks and blocks[-1]["type"] == "reasoning":  # Providers refuse reasoning that leads to nothing.
            self.notes.note("reasoning", "Reasoning with nothing after it is left out.")
            blocks.pop()
        return blocks

    def _call(self, call: JSON) -> Block:
        call_id, args = call["id"], call["args"]
        if call_id in self._ids or not self._id_fits(call_id):
            call_id = fresh_id(f"{call_id}/{len(self._ids)}", self._ids)
            self.notes.note("call_id", f"The call id {call['id']!r} is sent as {call_id!r}.")
        self._ids.add(call_id)
        if call.get("partial"):  # A preview's values may be cut short, so they must not pass for the model's own.
            args = dumps(args)[:-1]
        if isinstance(args, str):
            self.notes.note("invalid_call", f"The invalid call {call['id']!r} is sent with an object for arguments.")
            try:
                args = parse_arguments(args)
            except ValueError:
                args = {"unparsed_arguments": args}
        if aliases := self.toolset.parameter_aliases.get(call["name"]):
            args = {aliases.get(key, key): value for key, value in args.items()}
        return {"type": "tool_call", "id": call_id, "name": self.toolset.wire_name(call["name"]), "args": args}

    def _result(self, call: Block, asked: JSON, message: ToolMessage | None, moved: list[Block]) -> Block:
        if message is None:
            self.notes.note("missing_result", f"The call {asked['id']!r} has no result, so an error result says so.")
            cut_off = "It was cut off." if asked.get("partial") else None
            why = asked.get("error") or cut_off
            content, failed = (
                [text_block(f"This call has no result, as it was not run. {why}" if why else NO_RESULT)],
                True,
            )
        else:
            content, failed = self._content(message), message.status == "error"
            if not isinstance(message.content, str):
                content = [self._in_result(block, call, failed, moved) for block in content]
        if not content:
            self.notes.note("empty_result", "An empty result is sent as a few words that say so.")
            content = [text_block("The tool failed." if failed else "(no output)")]
        return {"type": "tool_result", "id": call["id"], "name": call["name"], "content": content, "is_error": failed}

    def _in_result(self, block: Block, call: Block, failed: bool, moved: list[Block]) -> Block:
        if block["type"] == "text" or (not failed and re.fullmatch(self.profile.result_media, _mime_type(block))):
            return block
        self.notes.note("media", f"An attachment in the result of {call['name']} is sent in a user turn after it.")
        moved += [text_block(f"[Attachment from the result of call {call['id']} to {call['name']}]"), block]
        return text_block(f"[The {block['type']} follows these results.]")

    def _content(self, message: BaseMessage) -> list[Block]:
        if isinstance(message.content, str):
            if message.content.strip():
                return [{"type": "text", "text": message.content}]
            if message.content:
                self.notes.note("blank_text", _BLANK)
            return []
        blocks = []
        for block in message.content:
            if (kind := block["type"]) in MEDIA:
                blocks.append(self._attachment(block))
            elif kind == "text" and block["text"].strip():
                blocks.append(omit(block, "native", "origin"))
            elif kind == "text":
                self.notes.note("blank_text", _BLANK)
            elif "origin" in block or kind in _THOUGHTS:
                self.notes.note("foreign_data", "Opaque data outside an assistant's turn is left out.")
            else:
                self.notes.note("content", f"A {kind!r} block is sent as JSON text.")
                blocks.append(text_block(dumps(block)))
        return blocks

    def _attachment(self, block: Block) -> Block:
        mime_type = _mime_type(block)
        label = block.get("filename") or block.get("url") or mime_type
        if "base64" in block and _TEXTUAL.fullmatch(mime_type) and not re.fullmatch(self.profile.media, mime_type):
            return text_block(f"[File: {label}]\n{self._decoded(block, label)}")
        fits = re.fullmatch(self.profile.media, mime_type)
        if "url" in block:
            fits = fits and re.fullmatch(self.profile.media_urls, mime_type)
        elif "file_id" in block:
            fits = fits and re.fullmatch(self.profile.wire.get("file_ids", "(?!)"), block["file_id"])
        if fits:
            return {**block, "mime_type": mime_type}
        way = "" if "base64" in block else " unless it is given as base64"
        self.notes.note("media", f"This model cannot take the {block['type']} {mime_type}{way}.", lossy=True)
        where = f", at {block['url']}" if block.get("url", label) != label else ""
        return text_block(f"[An attachment ({label}{where}) could not be included.]")

    def _decoded(self, file: Block, label: str) -> str:
        data, declared = base64.b64decode(file["base64"]), CHARSET.search(file.get("mime_type", ""))
        charset = declared[1] if declared else "UTF-8"
        self.notes.note("media", f"The file {label} is sent as text.")
        try:
            return data.decode(charset).removeprefix("\ufeff")
        except (LookupError, UnicodeError):
            advice = 'Name its encoding, as in "text/csv; charset=cp1252".'
            self.notes.note("media", f"The file {label} cannot all be read as {charset}. {advice}", lossy=True)
            return data.decode("utf-8-sig", "replace")


def _mime_type(block: Block) -> str:
    assumed = {"image": "image/jpeg", "file": "application/pdf", "audio": "audio/mpeg", "video": "video/mp4"}
    given = str(block.get("mime_type") or assumed[block["type"]]).partition(";")[0].lower()
    return "image/jpeg" if given == "image/jpg" else given


def _pair(messages: Sequence[BaseMessage], notes: Adjustments) -> tuple[dict[tuple[int, int], ToolMessage], set[int]]:
    """The result of each (message position, call number), and the positions of results that answer nothing."""
    unanswered: dict[str, list[tuple[int, int]]] = {}
    results, strays, latest = {}, set(), -1
    for position, message in enumerate(messages):
        if isinstance(message, ToolMessage) and (waiting := unanswered.get(message.tool_call_id)):
            results[call := waiting.pop()] = message
            if call[0] != latest:
                notes.note("moved_result", f"The result for {message.tool_call_id!r} is moved up to its call.")
            continue
        latest = position
        if isinstance(message, ToolMessage):
            strays.add(position)
        elif isinstance(message, AIMessage) and (message.tool_calls or message.invalid_tool_calls):
            calls: list[Any] = [*message.tool_calls, *message.invalid_tool_calls]
            for number in reversed(range(len(calls))):  # A result answers the latest turn's first call with its id.
                unanswered.setdefault(calls[number]["id"], []).append((position, number))
    return results, strays
