"""OpenAI Responses, used without server-side state."""

from itertools import pairwise
from typing import Any

from toolcall._internal.json import JSON, dumps, omit, without_none
from toolcall.messages.content import Block, as_url
from toolcall.messages.types import FinishReason
from toolcall.wire import Adapter, Decoder, Part, Profile, Prompt, Reply, failure
from toolcall.wire.part import NO_ARGUMENTS

from . import strict
from .openai_chat import joined_text, json_schema_format, result_text

FINISH: dict[str, FinishReason] = {
    "completed": "stop",
    "max_output_tokens": "length",
    "max_tokens": "length",
    "content_filter": "content_filter",
}
_KINDS = {"message": "text", "reasoning": "reasoning", "function_call": "tool_call"}
_DELTAS = {
    "response.output_text.delta": "text",
    "response.refusal.delta": "text",
    "response.function_call_arguments.delta": "tool_call",
    "response.reasoning_summary_text.delta": "reasoning",
    "response.reasoning_text.delta": "reasoning",
}
_TERMINAL = ("response.completed", "response.incomplete", "response.failed")
_FOLLOWER = "toolcall_followed_by"


class ResponsesDecoder(Decoder):
    """Reads output items. Deltas are for display: an item's finished form has the last word."""

    def __init__(self, reply: Reply) -> None:
        super().__init__(reply)
        self._parts: dict[Any, Part] = {}
        self._finished: dict[Any, JSON] = {}
        self._unfinished: set[Part] = set()  # Calls whose arguments have had no `done`.
        self._spare: dict[Part, Any] = {}  # Arguments from a call's announcement or from the closing response.
        self._refused = False

    def whole(self, body: JSON) -> None:
        """Read a response, or add to a stream whatever only its closing response has."""
        if body.get("error") or body.get("status") in ("failed", "cancelled") or "output" not in body:
            raise failure(body)
        self._header(body)
        streamed, items = self.reply.parts.copy(), body["output"] or ()
        listed = {item.get("call_id") for item in items} - {""}
        for item in items:
            alike = [part for part in streamed if part.kind == _KINDS.get(item.get("type"), "native")]
            # By id, or else by position: some hosts make up new ids for the closing response.
            same = [part for part in alike if part.given_id == item.get("call_id")]
            if same := same or [part for part in alike if part.given_id not in listed]:
                streamed.remove(same[0])
            if not (part := same[0] if same else self._open(item)).closed:
                self._finish(part, item)
                part.cut_off |= item.get("status") == "in_progress" and not part.pieces
            elif part.name == item.get("name") and item.get("status") != "incomplete":
                self._keep_spare(part, item)
        self.reply.stop((body.get("incomplete_details") or {}).get("reason") or body.get("status"), FINISH)
        usage = body.get("usage") or {}
        cache = usage.get("input_tokens_details") or {}
        self.reply.count(
            usage.get("input_tokens"),
            usage.get("output_tokens"),
            read=cache.get("cached_tokens"),
            written=cache.get("cache_write_tokens"),
            reasoning=(usage.get("output_tokens_details") or {}).get("reasoning_tokens"),
        )

    def event(self, event: JSON) -> None:
        """Read an event."""
        kind = event.get("type", "")
        if kind in _DELTAS:
            self._refused |= kind == "response.refusal.delta"
            part = self._find(event, _DELTAS[kind])
            if part is not None or _DELTAS[kind] != "tool_call":  # Otherwise the finished item will bring it all.
                self.reply.write(part or self.reply.add(_DELTAS[kind]), event["delta"])
        elif kind == "response.output_item.added":
            self._announce(event.get("output_index"), event["item"])
        elif kind == "response.function_call_arguments.done":
            if part := self._find(event, "tool_call"):
                self._unfinished.discard(part)
                self._complete(part, event.get("arguments"))
        elif kind == "response.output_item.done":
            item = event["item"]
            part = self._find({**event, "item_id": item.get("id")}, _KINDS.get(item.get("type"), "native"), item)
            key = event.get("output_index"), item.get("id")
            if part or key == (None, None) or self._finished.get(key) != item:  # Otherwise the event came twice.
                self._finish(part or self._open(item), item)
            self._finished[key] = item
        elif kind in _TERMINAL:
            self.whole({"output": [], "status": kind.removeprefix("response."), **event["response"]})
            self.reply.ended = True
        elif kind == "response.created":
            self._header(event["response"])
        elif kind == "error":
            raise failure(event)

    def close(self) -> None:
        """Keep item ids only where reasoning makes them matter, and note which item each reasoning led to."""
        parts = self.reply.parts
        for call, arguments in self._spare.items():
            if call.bare:
                self.reply.rewrite(call, arguments)
        for call in self._unfinished:
            call.cut_off |= not call.closed and not call.pieces
        if self._refused:
            self.reply.finish = "content_filter"
        for part, follower in pairwise(parts):
            if part.kind == "reasoning" and part.native and follower.native:
                part.native[_FOLLOWER] = follower.native.get("id")
        if all(part.kind != "reasoning" for part in parts):
            texts = [part.native for part in parts if part.kind == "text"]
            if len(texts) == 1 and texts[0] and "phase" in texts[0]:
                self.reply.metadata["phase"] = texts[0].pop("phase")
            for part in parts:
                if part.kind != "native":
                    part.native = omit(part.native or {}, "id") or None

    def _header(self, response: JSON) -> None:
        self.reply.id = self.reply.id or response.get("id")
        self.reply.metadata |= without_none(model_name=response.get("model"))

    def _announce(self, index: Any, item: JSON) -> None:
        part = self._parts.get(key := (index, item.get("id")))
        if not (part and part.just_began(item.get("call_id"))):
            part = self._parts[key] = self._parts[index] = self._parts[item.get("id")] = self._open(item)
        if part.kind == "tool_call":
            self._unfinished.add(part)
            self._keep_spare(part, item)

    def _keep_spare(self, call: Part, item: JSON) -> None:
        if item.get("arguments") not in NO_ARGUMENTS:
            self._spare[call] = item["arguments"]

    def _find(self, event: JSON, kind: str, item: JSON | None = None) -> Part | None:
        """The open part that an event is about. Some hosts send no index, some no id, and some change the id."""
        index, item_id = event.get("output_index"), event.get("item_id")
        for key in ((index, item_id), index, item_id):
            part = None if key is None else self._parts.get(key)
            if not part or part.kind != kind or part.closed:
                continue
            if item is None or not part.given_id or part.given_id == item.get("call_id"):
                return part
            if key == (index, item_id) != (None, None) and part.name == item.get("name"):
                return part
        waiting = [part for part in self.reply.parts if part.kind == kind and not part.closed]
        if item is not None and kind == "tool_call":
            same_id = [part for part in waiting if part.given_id == (item.get("call_id") or "")]
            repeated = [
                c for c in self.reply.calls if c.given_id == item.get("call_id") and c.text == item.get("arguments")
            ]
            return next(iter(same_id or repeated), None)
        if kind == "tool_call" and index is not None:
            return None  # Another call's arguments must never be taken for this one's.
        return waiting[-1] if waiting else None

    def _open(self, item: JSON) -> Part:
        kind = _KINDS.get(item.get("type", ""), "native")
        return (
            self.reply.add_call(item.get("call_id"), item.get("name")) if kind == "tool_call" else self.reply.add(kind)
        )

    def _finish(self, part: Part, item: JSON) -> None:
        part.closed = True
        content = item.get("content") or ()
        if part.kind == "tool_call":
            if not part.name or not part.given_id:
                self.reply.identify(part, item.get("call_id"), item.get("name"))
            self._complete(part, item.get("arguments"))
            part.cut_off = item.get("status") == "incomplete"
            part.native = without_none(**{key: item.get(key) for key in ("id", "namespace", "caller")})
        elif part.kind == "text":
            self._refused |= any(piece.get("refusal") for piece in content)
            self._complete(part, "".join(piece.get("text") or piece.get("refusal") or "" for piece in content))
            annotations = [note for piece in content for note in piece.get("annotations") or ()]
            part.native = without_none(id=item.get("id"), phase=item.get("phase"), annotations=annotations or None)
        else:
            if part.kind == "reasoning":
                self._complete(
                    part, "".join(piece.get("text", "") for piece in (*content, *(item.get("summary") or ())))
                )
            part.native = dict(item)

    def _complete(self, part: Part, whole: Any) -> None:
        if not whole:
            return
        if isinstance(whole, str) and whole.startswith(part.text):
            self.reply.write(part, whole[len(part.text) :])
        elif part.kind != "tool_call" or part.bare or whole not in NO_ARGUMENTS:
            self.reply.rewrite(part, whole)


class ResponsesAdapter(Adapter):
    """`POST /responses`."""

    wire = "openai-responses"
    path = "/responses"
    decoder = ResponsesDecoder
    profile = Profile(
        call_id="[A-Za-z0-9_-]{1,64}",
        strict=strict.OPENAI,
        tool_extras=("defer_loading", "allowed_callers"),
        provider_tools=r"(?!.*_\d{8}$)(?!document_library|connector|google_|url_context|code_execution)[a-z0-9_]+",
        structured_output=True,
        strict_turns=False,
        system_anywhere=True,
        media="image/(png|jpeg|gif|webp)|application/pdf",
        media_urls=".*",
        result_media=".*",
        settings={
            "temperature": "temperature",
            "top_p": "top_p",
            "max_tokens": "max_output_tokens",
            "reasoning_effort": "reasoning.effort",
        },
        wire={"file_ids": "(?!file_).*"},
    )

    def build(self, prompt: Prompt) -> JSON:
        """The request body. The system prompt is an item, since some models do not cache `instructions`."""
        items: list[JSON] = [{"role": "system", "content": joined_text(prompt.system)}] if prompt.system else []
        sent: set[str] = set()
        for role, blocks in prompt.turns:
            if role == "assistant":
                items += _assistant(blocks, prompt, sent)
            elif role == "tool":
                items += [{"type": "function_call_output", "call_id": b["id"], "output": _output(b)} for b in blocks]
            else:
                items.append({"role": role, "content": _content(blocks)})
        tools = prompt.tools
        # Without an explicit `strict` the server makes optional parameters required.
        functions = [{"type": "function", **t.function(), "strict": t.strict, **t.extras} for t in tools.functions]
        choices = {"any": "required", "named": {"type": "function", "name": tools.chosen}}
        return without_none(
            model=prompt.model,
            input=items,
            tools=[*functions, *tools.provider_tools] or None,
            tool_choice=choices.get(tools.choice or "", tools.choice),
            parallel_tool_calls=tools.parallel,
            text=prompt.output and {"format": {"type": "json_schema", **json_schema_format(prompt.output)}},
            store=False,
            stream=prompt.stream or None,
        )


def _assistant(blocks: list[Block], prompt: Prompt, sent: set[str]) -> list[JSON]:
    thoughts = [
        (b["native"], blocks[at + 1].get("native", {})) for at, b in enumerate(blocks) if b["type"] == "reasoning"
    ]
    stored = (prompt.options.get("extra_body") or {}).get("store")
    usable = ("encrypted_content",) if prompt.profile.wire.get("encrypts") else ("encrypted_content", "content")
    # Reasoning and the ids of the items after it are refused unless they all go back together.
    intact = bool(thoughts) and all(
        (stored or any(map(item.get, usable))) and item.get(_FOLLOWER) == follower.get("id")
        for item, follower in thoughts
    )
    ids = [block["native"]["id"] for block in blocks if block.get("native", {}).get("id")]
    repeated = not sent.isdisjoint(ids)  # An item's id may come only once.
    sent.update(ids)
    intact &= not repeated
    left_out = repeated or (thoughts and not intact)
    if left_out:
        prompt.notes.note("reasoning", "The opaque items of a turn that is edited, repeated or unsigned are left out.")
    items = []
    for block in blocks:
        native = block.get("native", {})
        if block["type"] in ("reasoning", "native"):
            if not left_out:
                items.append(omit(native, _FOLLOWER))
            continue
        kept = omit(native, "annotations") if intact else omit(native, "annotations", "id")
        if block["type"] == "tool_call":
            call = {"call_id": block["id"], "name": block["name"], "arguments": dumps(block["args"])}
            items.append({"type": "function_call", **call, **kept})
        else:
            text = {"type": "output_text", "text": block["text"], "annotations": native.get("annotations", [])}
            status = {"status": "completed"} if "id" in kept else {}
            items.append({"type": "message", "role": "assistant", "content": [text], **status, **kept})
    return items


def _output(result: Block) -> Any:
    return result_text(result) if result["is_error"] else _content(result["content"])


def _content(blocks: list[Block]) -> Any:
    if all(block["type"] == "text" for block in blocks):
        return joined_text(blocks)
    return [_part(block) for block in blocks]


def _part(block: Block) -> JSON:
    if block["type"] == "text":
        return {"type": "input_text", "text": block["text"]}
    stored = {"file_id": block["file_id"]} if "file_id" in block else None
    if block["mime_type"].startswith("image/"):
        return {
            "type": "input_image",
            **(stored or {"image_url": as_url(block)}),
            "detail": block.get("detail", "auto"),
        }
    if "base64" in block:
        return {"type": "input_file", "filename": block.get("filename", "file.pdf"), "file_data": as_url(block)}
    return {"type": "input_file", **(stored or {"file_url": block["url"]})}
