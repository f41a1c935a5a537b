"""The message classes and the shapes of tool calls."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NotRequired, TypedDict, cast

from .._internal.json import JSON
from .blocks import reasoning_block
from .citations import CITATIONS, Citation
from .content import Block, Content, as_blocks, normalize, text_of

FinishReason = Literal["stop", "tool_calls", "length", "content_filter", "other"]
Fault = Literal["cut_off", "malformed", "unknown_tool", "schema", "not_allowed", "leaked"]
ContentLike = str | Sequence[str | Block] | None
REMOVE_ALL_MESSAGES = "__remove_all__"

_TITLE_WIDTH = 80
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
    ) -> None:
        self.content = normalize(content)
        self.id = id
        self.name = name
        self.additional_kwargs = dict(additional_kwargs or ())

    @property
    def text(self) -> str:
        """The visible text, without reasoning or media."""
        return text_of(self.content)

    def pretty_repr(self) -> str:
        """Return the message laid out for reading, with terminal control characters escaped."""
        title = type(self).__name__
        if self.name:
            title += f" ({self.name})"
        heading = f" {title} ".center(_TITLE_WIDTH, "=")
        body = [line for line in self._lines() if line]
        return printable("\n".join([heading, *body]))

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

    def _lines(self) -> list[str]:
        lines = BaseMessage._lines(self)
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
