"""The message classes and the shapes of tool calls."""

import copy
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any, ClassVar, Literal, NotRequired, Self, TypedDict, cast

from pydantic import TypeAdapter

from .._internal.json import JSON, omit
from .blocks import reasoning_block
from .citations import CITATIONS, Citation
from .content import Block, Content, as_blocks, normalize, text_of

FinishReason = Literal["stop", "tool_calls", "length", "content_filter", "other"]
Fault = Literal["cut_off", "malformed", "unknown_tool", "schema", "not_allowed", "leaked"]
ContentLike = str | Sequence[str | Block] | None
REMOVE_ALL_MESSAGES = "__remove_all__"

_TITLE_WIDTH = 80
# The keys of a call's block that belong to its place in the content, and not to the call.
_MARK_KEYS = ("origin", "native")
# Control characters other than tab and newline, overrides of text direction, and halves of surrogate pairs.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class ToolCall(TypedDict):
    """A complete, valid call. With `partial` set it is a preview from an open stream, and cannot be run."""

    name: str
    args: dict[str, Any]
    id: str
    type: NotRequired[Literal["tool_call"]]
    partial: NotRequired[bool]


class InvalidToolCall(TypedDict):
    """A call that must not run: `args` is the raw text, `error` says what to fix, and `kind` is the sort of fault."""

    name: str
    args: str
    id: str
    error: str
    kind: NotRequired[Fault]
    type: NotRequired[Literal["invalid_tool_call"]]


class UsageMetadata(TypedDict):
    """Token counts. Input includes cached tokens, and output includes reasoning."""

    input_tokens: int
    output_tokens: int
    total_tokens: int
    input_token_details: NotRequired[dict[str, int]]
    output_token_details: NotRequired[dict[str, int]]


@dataclass(slots=True, init=False)
class BaseMessage:
    """One turn of a conversation. `content` is a string when it holds only text, and otherwise a list of blocks."""

    type: ClassVar[str]
    content: Content
    id: str | None
    name: str | None
    additional_kwargs: JSON = field(repr=False)

    def __init__(
        self,
        content: ContentLike = "",
        *,
        id: str | None = None,
        name: str | None = None,
        additional_kwargs: JSON | None = None,
        content_blocks: Sequence[Block] | None = None,
    ) -> None:
        if content and content_blocks:
            raise ValueError("Give a message content or content_blocks, not both.")
        self.content = normalize(content_blocks or content)
        self.id = id
        self.name = name
        self.additional_kwargs = dict(additional_kwargs or ())

    @property
    def text(self) -> str:
        """The visible text, without reasoning or media."""
        return text_of(self.content)

    @property
    def content_blocks(self) -> list[Block]:
        """The content as a list of blocks, even if it is only text. A reply's include its calls."""
        return [dict(block) for block in as_blocks(self.content)]

    def model_dump(self, **options: Any) -> JSON:
        """Return `type` and every field. It takes Pydantic's options, such as `mode="json"` and `exclude`."""
        values: JSON = _adapter().dump_python(self, **options)
        return values

    def model_dump_json(self, **options: Any) -> str:
        """Return `model_dump(mode="json")` as text."""
        return _adapter().dump_json(self, **options).decode()

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """Return a copy, with the fields in `update` replaced."""
        message = copy.deepcopy(self) if deep else copy.copy(self)
        names = [field.name for field in fields(self)]
        for name, value in (update or {}).items():
            if name not in names:
                raise ValueError(f"{type(self).__name__} has no field {name!r}. Its fields are: {', '.join(names)}.")
            setattr(message, name, _field_value(name, value))
        return message

    def pretty_repr(self) -> str:
        """Return the message laid out for reading, with terminal control characters escaped."""
        heading = f" {self.type.title()} Message ".center(_TITLE_WIDTH, "=")
        if self.name:
            heading += f"\nName: {self.name}"
        body = [line for line in self._lines() if line]
        return printable("\n".join([heading, "", *body]))

    def pretty_print(self) -> None:
        """Print `pretty_repr()`."""
        print(self.pretty_repr())

    def _lines(self) -> list[str]:
        if isinstance(self.content, str):
            return [self.content]
        lines = []
        for block in self.content:
            if block["type"] == "text":
                lines.append(block["text"])
            elif block["type"] != "tool_call":
                lines.append(f"[{block['type']}]")
        return lines


class SystemMessage(BaseMessage):
    """Instructions for the model."""

    __slots__ = ()
    type = "system"


class HumanMessage(BaseMessage):
    """What the user said: text, images and files."""

    __slots__ = ()
    type = "human"


@dataclass(slots=True, init=False)
class AIMessage(BaseMessage):
    """A model's reply, in the same shape whichever provider gave it."""

    type = "ai"
    tool_calls: list[ToolCall]
    invalid_tool_calls: list[InvalidToolCall]
    finish_reason: FinishReason | None
    usage_metadata: UsageMetadata | None
    response_metadata: JSON = field(repr=False)

    def __init__(
        self,
        content: ContentLike = "",
        *,
        tool_calls: Sequence[Mapping[str, Any]] | None = None,
        invalid_tool_calls: Sequence[Mapping[str, Any]] | None = None,
        finish_reason: FinishReason | None = None,
        usage_metadata: UsageMetadata | None = None,
        response_metadata: JSON | None = None,
        reasoning: str = "",
        **fields: Any,
    ) -> None:
        BaseMessage.__init__(self, content, **fields)
        if fields.get("content_blocks"):
            blocks = as_blocks(self.content)
            tool_calls = _with_calls_in(blocks, "tool_call", tool_calls)
            invalid_tool_calls = _with_calls_in(blocks, "invalid_tool_call", invalid_tool_calls)
            self.content = normalize(_with_marks_for_calls(blocks))
        if reasoning:
            self.content = normalize([reasoning_block(reasoning), *as_blocks(self.content)])
        self.tool_calls = [_build_call(call) for call in tool_calls or ()]
        self.invalid_tool_calls = [_build_invalid_call(call) for call in invalid_tool_calls or ()]
        self.finish_reason = finish_reason
        self.usage_metadata = usage_metadata
        self.response_metadata = dict(response_metadata or ())

    @property
    def reasoning(self) -> str:
        """The readable part of the model's reasoning."""
        if isinstance(self.content, str):
            return ""
        return "".join(block.get("reasoning", "") for block in self.content if block["type"] == "reasoning")

    @property
    def citations(self) -> list[Citation]:
        """The sources that the provider gave for the text. They are kept in `response_metadata`."""
        citations = self.response_metadata.get(CITATIONS)
        if not isinstance(citations, list):
            return []
        return [cast(Citation, citation) for citation in citations if isinstance(citation, dict)]

    @property
    def content_blocks(self) -> list[Block]:
        """The content as a list of blocks, with each call whole: at its mark, or else at the end."""
        unplaced: list[Block] = [dict(call) for call in all_calls(self)]
        blocks = []
        for block in as_blocks(self.content):
            if block["type"] != "tool_call":
                blocks.append(dict(block))
                continue
            call = next((call for call in unplaced if call["id"] == block.get("id")), None)
            if call is not None:
                unplaced.remove(call)
                blocks.append(block | call)
        return blocks + unplaced

    def _lines(self) -> list[str]:
        lines = BaseMessage._lines(self)
        if all_calls(self):
            lines.append("Tool Calls:")
        for call in self.tool_calls:
            args = json.dumps(call["args"], ensure_ascii=False)
            lines.append(f"-> {call['name']}({args})  id={call['id']}")
        for invalid in self.invalid_tool_calls:
            lines.append(f"-> {invalid['name']}({invalid['args']})  id={invalid['id']}  invalid: {invalid['error']}")
        return lines


@dataclass(slots=True, init=False)
class ToolMessage(BaseMessage):
    """The result of one call. `artifact` is for the application, and is never sent to a model."""

    type = "tool"
    tool_call_id: str
    status: Literal["success", "error"]
    artifact: Any

    def __init__(
        self,
        content: ContentLike | float = "",
        *,
        tool_call_id: str,
        status: Literal["success", "error"] = "success",
        artifact: Any = None,
        **fields: Any,
    ) -> None:
        if isinstance(content, int | float):
            content = str(content)
        BaseMessage.__init__(self, content, **fields)
        if status not in ("success", "error"):
            raise ValueError(f'A ToolMessage\'s status is "success" or "error", not {status!r}.')
        self.tool_call_id = str(tool_call_id)
        self.status = status
        self.artifact = artifact

    def _lines(self) -> list[str]:
        return [f"<- {self.status}  id={self.tool_call_id}", *BaseMessage._lines(self)]


class RemoveMessage(BaseMessage):
    """In a state update, deletes the message with this `id`, or every message for `REMOVE_ALL_MESSAGES`."""

    __slots__ = ()
    type = "remove"

    def __init__(self, id: str, **fields: Any) -> None:
        super().__init__(id=id, **fields)


def all_calls(message: AIMessage) -> list[ToolCall | InvalidToolCall]:
    """Return every call in a reply that needs a result."""
    return [*message.tool_calls, *message.invalid_tool_calls]


def printable(text: str) -> str:
    """Return `text` with the characters that a terminal would obey written as escapes."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


@cache
def _adapter() -> TypeAdapter[BaseMessage]:
    return TypeAdapter(BaseMessage)


def _field_value(name: str, value: Any) -> Any:
    """Return `value` as a constructor would store it in this field."""
    match name:
        case "content":
            return normalize(value)
        case "tool_calls":
            return [_build_call(call) for call in value or ()]
        case "invalid_tool_calls":
            return [_build_invalid_call(call) for call in value or ()]
    return value


def _is_whole_call(block: Block) -> bool:
    return block["type"] in ("tool_call", "invalid_tool_call") and "name" in block


def _with_calls_in(
    blocks: list[Block], call_type: str, listed: Sequence[Mapping[str, Any]] | None
) -> list[Mapping[str, Any]]:
    """Return the `listed` calls, and then any others of this type that stand whole among `blocks`."""
    calls = list(listed or ())
    listed_ids = {call.get("id") for call in calls}
    for block in blocks:
        if block["type"] == call_type and _is_whole_call(block) and block.get("id") not in listed_ids:
            calls.append(omit(block, *_MARK_KEYS))
    return calls


def _with_marks_for_calls(blocks: list[Block]) -> list[Block]:
    """Return `blocks` with a mark for each whole call, except where the call would stand anyway."""
    marked = []
    for block in blocks:
        if _is_whole_call(block):
            kept = {key: block[key] for key in _MARK_KEYS if key in block}
            block = {"type": "tool_call", "id": block.get("id") or "", **kept}
        marked.append(block)

    is_in_order = all(block["type"] != "invalid_tool_call" for block in blocks)
    while is_in_order and marked and marked[-1]["type"] == "tool_call" and "native" not in marked[-1]:
        marked.pop()
    return marked


def _build_call(given: Mapping[str, Any]) -> ToolCall:
    defaults = {"name": "", "args": {}, "id": ""}
    call = _complete_call(given, defaults, "tool_call", dict)
    if not call["name"]:
        raise _call_error(given, "tool_call", dict)
    return cast(ToolCall, call)


def _build_invalid_call(given: Mapping[str, Any]) -> InvalidToolCall:
    defaults = {"name": "", "args": "", "error": "The call is invalid.", "id": ""}
    call = _complete_call(given, defaults, "invalid_tool_call", str)
    return cast(InvalidToolCall, call)


def _complete_call(given: Mapping[str, Any], call: JSON, call_type: str, args_type: type) -> JSON:
    """Fill `call`, which holds the defaults, with the given fields, and check its arguments."""
    for key, value in given.items():
        if value is not None:
            call[key] = value
    call["type"] = call_type
    if type(call["id"]) is not str:
        call["id"] = str(call["id"])

    # Arguments under a provider's name for them would otherwise be lost silently.
    has_misplaced_args = "args" not in given and any(given.get(key) for key in ("arguments", "input", "parameters"))
    if has_misplaced_args or not isinstance(call["args"], args_type):
        raise _call_error(given, call_type, args_type)
    return call


def _call_error(given: Mapping[str, Any], call_type: str, args_type: type) -> ValueError:
    return ValueError(f"A {call_type} needs a name, and args as a {args_type.__name__}; got {given!r:.200}.")
