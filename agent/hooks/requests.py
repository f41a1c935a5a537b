"""What hooks and tools receive and return."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Generic, Self, Unpack, overload

from typing_extensions import TypedDict, TypeVar

from toolcall import (
    AIMessage,
    BaseChatModel,
    BaseMessage,
    BaseTool,
    HumanMessage,
    SystemMessage,
    convert_to_messages,
    init_chat_model,
)
from toolcall._internal.json import JSON
from toolcall.chat_models.settings import ToolChoiceLike
from toolcall.messages import ToolCall
from toolcall.tools.forms import ToolLike, as_tools
from toolcall.tools.runtime import ToolOutput

from ..threads.events import Outcome
from .decisions import Decisions, InvalidDecision, LookalikeDecisions
from .runtime import CallRuntime, Runtime
from .scope import require_scope

T = TypeVar("T", default=Any)
GotoT = TypeVar("GotoT", default=Any, covariant=True)
NO_ANSWER: Any = object()


@dataclass(kw_only=True)
class Command(ToolOutput, Generic[GotoT]):
    """From a tool or hook, a state `update` and perhaps `goto="end"`. As an agent's input, the answer to a pause."""

    update: JSON | None = None
    resume: Any = field(default=NO_ANSWER, repr=False)
    goto: str | None = None

    if TYPE_CHECKING:  # `decisions.py` explains these.

        @overload
        def __init__(self, *, resume: Decisions, update: JSON | None = None) -> None: ...
        @overload
        def __init__(
            self: "Command[InvalidDecision]", *, resume: LookalikeDecisions, update: JSON | None = None
        ) -> None: ...
        @overload
        def __init__(self, *, update: JSON | None = None, resume: Any = ..., goto: str | None = None) -> None: ...
        def __init__(self, **fields: Any) -> None: ...

    @classmethod
    def combine(cls, parts: Sequence[Any]) -> "Command":
        """Return one command that does all that a list of commands and messages does."""
        messages: list[BaseMessage] = []
        update: JSON = {}
        goto = None
        for part in parts:
            if isinstance(part, BaseMessage):
                messages.append(part)
                continue
            others = dict(part.update or {})
            messages += convert_to_messages(others.pop("messages", []))
            if repeated := others.keys() & update.keys():
                raise ValueError(f"Two of its commands write the state key {min(repeated)!r}. Write it once.")
            if goto and part.goto and part.goto != goto:
                raise ValueError(f"One of its commands goes to {goto!r}, and another to {part.goto!r}.")
            update |= others
            goto = goto or part.goto
        return Command(update={**update, "messages": messages}, goto=goto)


def as_model(model: BaseChatModel | str | None) -> BaseChatModel:
    """Return the model that an object or a model string stands for."""
    if isinstance(model, str):
        return init_chat_model(model)
    if not isinstance(model, BaseChatModel):
        raise TypeError(f'A model is a BaseChatModel or a string such as "openai:gpt-6.2-sol", not {model!r:.80}.')
    return model


def as_system_message(prompt: str | SystemMessage | None) -> SystemMessage | None:
    """Return a system prompt as a message."""
    if isinstance(prompt, str):
        return SystemMessage(prompt)
    if not isinstance(prompt, SystemMessage | None):
        raise TypeError(f"A system prompt is a string or a SystemMessage, not {prompt!r:.80}.")
    return prompt


class _ModelRequestChanges(TypedDict, total=False):
    model: BaseChatModel | str
    messages: Sequence[BaseMessage]
    state: Mapping[str, Any]
    runtime: Runtime[Any]
    system_message: SystemMessage | str | None
    system_prompt: SystemMessage | str | None
    tools: Iterable[ToolLike]
    tool_choice: ToolChoiceLike
    response_format: Any
    model_settings: Mapping[str, Any]


@dataclass(kw_only=True)
class ModelRequest(Generic[T]):
    """One model call, as `wrap_model_call` sees it. `messages` leaves out the system prompt."""

    model: BaseChatModel
    messages: list[BaseMessage]
    state: JSON
    runtime: Runtime[T]
    system_message: SystemMessage | None = None
    tools: list[Any] = field(default_factory=list)
    tool_choice: Any = None
    response_format: Any = None
    model_settings: JSON = field(default_factory=dict)

    @property
    def system_prompt(self) -> str | None:
        """The text of `system_message`."""
        return None if self.system_message is None else self.system_message.text

    @system_prompt.setter
    def system_prompt(self, prompt: str | None) -> None:
        self.system_message = as_system_message(prompt)

    def override(self, **changes: Unpack[_ModelRequestChanges]) -> Self:
        """Return a changed copy, for this call only. `model` may be a string, and `tools` may be in any form."""
        fields: JSON = dict(changes)
        if "system_prompt" in fields and "system_message" in fields:
            raise ValueError("Pass system_prompt or system_message, not both.")
        if "system_prompt" in fields:
            fields["system_message"] = fields.pop("system_prompt")
        if unknown := fields.keys() - vars(self).keys():
            name = min(unknown)
            raise TypeError(f"A request has no {name!r}. For a setting, pass model_settings={{{name!r}: ...}}.")

        if "system_message" in fields:
            fields["system_message"] = as_system_message(fields["system_message"])
        if "model" in fields:
            fields["model"] = as_model(fields["model"])
        if "tools" in fields:
            fields["tools"] = as_tools(fields["tools"])
        return replace(self, **fields)


@dataclass
class ModelResponse(Generic[T]):
    """What a model call returned: the reply, then any messages that answer it.

    Attributes:
        structured_response: The accepted answer, if the request had a `response_format`.
        error: Set when `result` only stands in for a call that failed, so that an outer wrapper can still recover.
    """

    result: list[BaseMessage]
    structured_response: T | None = None
    error: Exception | None = None

    @property
    def reply(self) -> AIMessage | None:
        """The last `AIMessage` in `result`."""
        for message in reversed(self.result):
            if isinstance(message, AIMessage):
                return message
        return None


@dataclass
class ExtendedModelResponse(Generic[T]):
    """A response together with a state update, which is applied after it."""

    model_response: ModelResponse[T]
    command: Command | None = None


class _ToolCallRequestChanges(TypedDict, total=False):
    tool_call: ToolCall
    tool: ToolLike | None
    state: Mapping[str, Any]
    runtime: CallRuntime
    batch: Sequence[ToolCall]


@dataclass(kw_only=True)
class ToolCallRequest:
    """One tool call, as `wrap_tool_call` sees it.

    Attributes:
        tool: The tool that will run, or `None` if the call names none.
        batch: Every call of this reply that is to be run, as the model made it.
    """

    tool_call: ToolCall
    tool: BaseTool | None
    state: JSON
    runtime: CallRuntime
    batch: Sequence[ToolCall] = ()

    @property
    def has_returned(self) -> bool:
        """Whether the latest attempt for this call has run to its end, whatever a wrapper has raised since."""
        progress = require_scope("has_returned").run.log.state.progress
        attempts = progress.attempts_at(self.runtime.tool_call_id or "")
        return attempts.outcome is Outcome.RETURNED

    @property
    def effect_count(self) -> int:
        """How many results of tools that are not idempotent this call's wrappers have been given so far.

        If it rose while your handler ran, calling the handler again would repeat an effect.
        """
        return require_scope("effect_count").effect_count

    def override(self, **changes: Unpack[_ToolCallRequestChanges]) -> Self:
        """Return a changed copy. If the call is renamed and no `tool` is passed, the agent's of that name is used."""
        fields: JSON = dict(changes)
        name = fields.get("tool_call", self.tool_call)["name"]
        if "tool" not in fields and name != self.tool_call["name"]:
            fields["tool"] = self._tool_named(name)
        elif fields.get("tool") is not None:
            fields["tool"] = as_tools([fields["tool"]])[0]
        return replace(self, **fields)

    def _tool_named(self, name: str) -> BaseTool | None:
        tools: Sequence[BaseTool] = self.runtime.tools
        for tool in tools:
            if tool.name == name:
                return tool
        return None


def correction(text: str) -> HumanMessage:
    """Return a message from the loop in the user's turn, marked so that a front end can leave it out."""
    return HumanMessage(text, additional_kwargs={"written_by": "agent"})
