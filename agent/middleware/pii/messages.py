"""Takes values out of every part of a message."""

import base64
import copy
import dataclasses
import json
import re
from collections.abc import Callable, Container, Mapping
from contextlib import suppress
from decimal import Decimal
from ipaddress import IPv4Address, IPv6Address
from pathlib import PurePath
from typing import Any

from pydantic import AnyUrl, BaseModel, NameEmail

from toolcall import AIMessage, BaseMessage, HumanMessage, ToolMessage

from .._transcript import MEDIA
from .streams import JsonStream
from .text import Scrubber

_WRITTEN_AS_TEXT = (int, float, Decimal, IPv4Address, IPv6Address, PurePath, AnyUrl, NameEmail)
_TEXT_FILE = re.compile(r"text/|application/([^;]*\+)?(json|xml|yaml)", re.I)
# Ids, signatures and the like, in which a match could only be chance.
_NOT_CONTENT = {
    *("type", "id", "call_id", "tool_use_id", "file_id", "origin", "model", "model_name", "mime_type", "base64"),
    *("signature", "thoughtSignature", "thought_signature", "encrypted_content", "encrypted_index", "redactedContent"),
    *("cache_control", "provider", "adjustments"),
}


def rewritten(value: Any, change: Callable[[str], str], skip: Container[str] = (), inside: tuple[int, ...] = ()) -> Any:
    """`value` with `change` applied to its strings, keys and numbers. What does not change is the same object."""
    if isinstance(value, bool) or id(value) in inside:
        return value
    if isinstance(value, (str, *_WRITTEN_AS_TEXT)):
        text = value if isinstance(value, str) else str(value)
        return value if (new := change(text)) == text else new
    if isinstance(value, bytes):
        with suppress(UnicodeDecodeError):
            return value if (new := change(text := value.decode())) == text else new.encode()
    inside = (*inside, id(value))
    if isinstance(value, list | tuple | set | frozenset):
        items = [rewritten(item, change, skip, inside) for item in value]
        kind = next(kind for kind in (list, tuple, set, frozenset) if isinstance(value, kind))
        return value if all(new is old for new, old in zip(items, value, strict=True)) else kind(items)
    fields = value
    if isinstance(value, BaseModel):
        fields = dict(value)
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if not isinstance(fields, Mapping):
        return value
    result: dict[Any, Any] = {}
    is_same = True
    for key, item in fields.items():
        name = key if key in skip else rewritten(key, change)
        # A provider-side call's arguments are content, whatever their keys.
        now = item if key in skip else rewritten(item, change, () if key in ("input", "args") else skip, inside)
        result[f"{name} ({len(result) + 1})" if name in result else name] = now  # Two keys may now be the same.
        is_same = is_same and name is key and now is item
    return value if is_same else result


def texts_in(value: Any) -> list[str]:
    """All that `rewritten` would look at."""
    texts: list[str] = []

    def note(text: str) -> str:
        texts.append(text)
        return text

    rewritten(value, note)
    return texts


class MessageScrubber:
    """Applies a `Scrubber` to a whole message."""

    def __init__(self, scrubber: Scrubber) -> None:
        self._scrubber = scrubber

    def message(self, message: BaseMessage) -> BaseMessage:
        """A copy of `message` without the values."""
        new = copy.copy(message)
        new.content = self._text(new.content) if isinstance(new.content, str) else self._blocks(new.content)
        new.additional_kwargs = rewritten(new.additional_kwargs, self._text)
        if isinstance(new, HumanMessage):
            new.name = rewritten(new.name, self._text)
        if isinstance(new, ToolMessage):
            new.artifact = rewritten(new.artifact, self._text)
        if isinstance(new, AIMessage) and isinstance(message, AIMessage):
            new.tool_calls = [{**call, "args": rewritten(call["args"], self._text)} for call in new.tool_calls]
            new.invalid_tool_calls = [self._invalid(call) for call in new.invalid_tool_calls]
            new.response_metadata = rewritten(new.response_metadata, self._text, _NOT_CONTENT)
            if _alters_signed_data(message, new):
                _drop_provider_data(new)
        return new

    def _text(self, text: str) -> str:
        if text.lstrip()[:1] in ("{", "[", '"') and _is_json(text):
            return self._json(text)
        return self._scrubber.plain_text(text)

    def _json(self, text: str) -> str:
        """Escapes are read, since they can hide a value or seem a part of it. Clean text keeps its spelling."""
        if "\\" not in text and not self._scrubber.find(text):
            return text
        before = self._scrubber.replaced
        scrubbed = JsonStream(self._scrubber).feed(text, last=True)
        return self._scrubber.plain_text(text if self._scrubber.replaced == before else scrubbed)

    def _invalid(self, call: Any) -> Any:
        return {**call, "args": self._json(call["args"]), "error": self._text(call["error"])}

    def _blocks(self, content: list[Any]) -> list[Any]:
        blocks = [self._block(block) for block in content]
        for kind in ("text", "reasoning"):  # A value may be split over blocks.
            places = [n for n, block in enumerate(blocks) if block["type"] == kind and kind in block]
            joined = "".join(blocks[n][kind] for n in places)
            if len(places) > 1 and (whole := self._text(joined)) != joined:
                for n in places:
                    blocks[n] = {**blocks[n], kind: whole if n == places[0] else ""}
        return blocks

    def _block(self, block: Any) -> Any:
        if block["type"] in MEDIA:
            if "url" in block and (url := self._text(block["url"])) != block["url"]:
                return {"type": "text", "text": f"[{block['type']}: {url}]"}
            if "base64" in block and _TEXT_FILE.match(block["mime_type"]):
                text = base64.b64decode(block["base64"]).decode("utf-8-sig", "replace")
                if (new := self._text(text)) != text:
                    block = {**block, "base64": base64.b64encode(new.encode()).decode()}
        is_known = block["type"] in (*MEDIA, "text", "reasoning", "thinking", "tool_call", "native")
        return rewritten(block, self._text, _NOT_CONTENT if is_known else {"type"})


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _alters_signed_data(old: AIMessage, new: AIMessage) -> bool:
    if isinstance(old.content, str):
        return False
    calls = zip([*old.tool_calls, *old.invalid_tool_calls], [*new.tool_calls, *new.invalid_tool_calls], strict=True)
    changed = {before["id"] for before, after in calls if before["args"] != after["args"]}
    return any(
        ("native" in before or "signature" in before) and (before != after or before.get("id") in changed)
        for before, after in zip(old.content, new.content, strict=True)
    )


def _drop_provider_data(reply: AIMessage) -> None:
    """Its parts refer to each other, so all of it goes. The reply is then sent like one from another provider."""
    blocks: list[Any] = [block for block in reply.content if isinstance(block, dict) and block["type"] != "native"]
    opaque = ("native", "origin", "signature")
    reply.content = [{key: value for key, value in block.items() if key not in opaque} for block in blocks] or ""
    reply.response_metadata = {key: value for key, value in reply.response_metadata.items() if key != "origin"}
