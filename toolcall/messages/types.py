"""The message classes and the shapes of tool calls."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NotRequired, TypedDict

from .._internal.json import JSON
from .content import Block, Content, normalize, text_of

FinishReason = Literal["stop", "tool_calls", "length", "content_filter", "other"]
Fault = Literal["cut_off", "malformed", "unknown_tool", "schema", "not_allowed"]
ContentLike = str | Sequence[str | Block] | None
REMOVE_ALL_MESSAGES = "__remove_all__"

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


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
        """The message laid out for reading, with terminal control characters escaped."""
        title = f" {type(self).__name__}{f' ({self.name})' if self.name else ''} ".center(80, "=")
        return printable("\n".join([title, *filter(None, self._lines())]))

    def pretty_print(self) -> None:
        """Print `pretty_repr()`."""
        print(self.pretty_repr())

    def _lines(self) -> list[str]:
        if isinstance(self.content, str):
            return [self.content]
        return [
            b["text"] if b["type"] == "text" else f"[{b['type']}]" for b in self.content if b["type"] != "tool_call"
        ]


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
            blocks: list[Any] = [self.content] if isinstance(self.content, str) else self.content
            self.content = normalize([{"type": "reasoning", "reasoning": reasoning}, *filter(None, blocks)])
        self.tool_calls = [_call(call, "tool_call", args={}) for call in tool_calls or ()]
        self.invalid_tool_calls = [
            _call(call, "invalid_tool_call", args="", error="The call is invalid.") for call in invalid_tool_calls or ()
        ]
        self.finish_reason = finish_reason
        self.usage_metadata = usage_metadata
        self.response_metadata = dict(response_metadata or ())

    @property
    def reasoning(self) -> str:
        """The readable part of the model's reasoning."""
        blocks = () if isinstance(self.content, str) else self.content
        return "".join(block.get("reasoning", "") for block in blocks if block["type"] == "reasoning")

    def _lines(self) -> list[str]:
        return [
            *BaseMessage._lines(self),
            *(f"-> {c['name']}({json.dumps(c['args'], ensure_ascii=False)})  id={c['id']}" for c in self.tool_calls),
            *(f"-> {c['name']}({c['args']})  id={c['id']}  invalid: {c['error']}" for c in self.invalid_tool_calls),
        ]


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
        BaseMessage.__init__(self, str(content) if isinstance(content, int | float) else content, **fields)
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
    """Every call in a reply that needs a result."""
    return [*message.tool_calls, *message.invalid_tool_calls]


def printable(text: str) -> str:
    """`text` with the characters that a terminal would obey written as escapes."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def _call(call: Mapping[str, Any], kind: str, **defaults: Any) -> Any:
    whole = {"name": "", **defaults, "id": "", **{k: v for k, v in call.items() if v is not None}, "type": kind}
    misplaced = "args" not in call and any(map(call.get, ("arguments", "input", "parameters")))
    nameless = kind == "tool_call" and not whole["name"]
    if misplaced or nameless or not isinstance(whole["args"], type(defaults["args"])):
        raise ValueError(f"A {kind} needs a name, and args as a {type(defaults['args']).__name__}; got {call!r:.200}.")
    if type(whole["id"]) is not str:
        whole["id"] = str(whole["id"])
    return whole
