"""How Pydantic reads, writes and describes a message: as its `type` and all its fields."""

from collections.abc import Mapping
from dataclasses import fields
from functools import partial, reduce
from operator import or_
from typing import Annotated, Any, Literal, NotRequired

from pydantic import ConfigDict, Discriminator, GetCoreSchemaHandler, with_config
from pydantic_core import CoreSchema, PydanticSerializationError, core_schema, to_jsonable_python
from typing_extensions import TypedDict

from .._internal.json import JSON, omit
from .chunks import AIMessageChunk
from .convert import convert_to_messages
from .serialize import CLASSES, from_plain_json, to_json
from .types import BaseMessage, Fault, FinishReason

# The names and docstrings of these classes appear in JSON Schemas. Keys that they do not list are kept.
_open = with_config(ConfigDict(extra="allow"))


@_open
class ContentBlock(TypedDict):
    """A piece of content, such as text or an image."""

    type: str


@_open
class ToolCall(TypedDict):
    """A call of a tool."""

    name: str
    args: JSON
    id: NotRequired[str | None]


@_open
class InvalidToolCall(TypedDict, total=False):
    """A call that must not run."""

    name: str | None
    args: str | None
    id: str | None
    error: str | None
    kind: Fault


@_open
class UsageMetadata(TypedDict, total=False):
    """Token counts."""

    input_tokens: int
    output_tokens: int
    total_tokens: int


@_open
class _Common(TypedDict):
    content: str | list[ContentBlock | str]
    id: NotRequired[str | None]
    name: NotRequired[str | None]
    additional_kwargs: NotRequired[JSON]


class SystemMessage(_Common):
    """Instructions for the model."""

    type: Literal["system"]


class HumanMessage(_Common):
    """What the user said."""

    type: Literal["human"]


class AIMessage(_Common):
    """A model's reply."""

    type: Literal["ai"]
    tool_calls: NotRequired[list[ToolCall]]
    invalid_tool_calls: NotRequired[list[InvalidToolCall]]
    finish_reason: NotRequired[FinishReason | None]
    usage_metadata: NotRequired[UsageMetadata | None]
    response_metadata: NotRequired[JSON]


class ToolMessage(_Common):
    """The result of one call."""

    type: Literal["tool"]
    tool_call_id: str
    status: NotRequired[Literal["success", "error"]]
    artifact: NotRequired[Any]


class RemoveMessage(_Common):
    """Deletes the message with this id from a thread."""

    type: Literal["remove"]


@_open
class RoleMessage(TypedDict):
    """A message as OpenAI's Chat Completions has it."""

    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: NotRequired[str | list[ContentBlock] | None]
    tool_calls: NotRequired[list[JSON] | None]
    tool_call_id: NotRequired[str]


_SHAPES: dict[str, Any] = {
    "system": SystemMessage,
    "human": HumanMessage,
    "ai": AIMessage,
    "tool": ToolMessage,
    "remove": RemoveMessage,
}
_ANY_SHAPE: Any = Annotated[reduce(or_, _SHAPES.values()), Discriminator("type")]


def message_schema(cls: type[BaseMessage], source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
    """Return the schema of a field whose type is `cls`."""
    if cls not in (BaseMessage, AIMessageChunk, *CLASSES.values()):
        return handler(source)  # A user's subclass has fields and a constructor of its own.
    shape = _ANY_SHAPE if cls is BaseMessage else _SHAPES[cls.type]
    return core_schema.no_info_wrap_validator_function(
        partial(_read, cls),
        handler.generate_schema(shape),
        json_schema_input_schema=handler.generate_schema(shape | RoleMessage),
        serialization=core_schema.wrap_serializer_function_ser_schema(
            _write, schema=handler.generate_schema(shape), info_arg=True
        ),
    )


def _read(cls: type[BaseMessage], value: Any, check: core_schema.ValidatorFunctionWrapHandler) -> BaseMessage:
    if isinstance(value, cls):
        return value
    if isinstance(value, str | list | tuple):
        # In a union such as `AnyMessage | str`, these belong to the other member.
        raise ValueError('A message is an object, such as {"type": "human", "content": "Hi"}.')
    try:
        message = _build(cls, value, check)
    except (TypeError, LookupError, AttributeError, RecursionError) as error:
        # Pydantic reports only a `ValueError` as bad input. A server would answer any other with a 500.
        raise ValueError(f"This is not a message: {error}") from error
    if not isinstance(message, cls):
        raise ValueError(f"Expected {cls.__name__}, not {type(message).__name__}.")
    return message


def _build(cls: type[BaseMessage], value: Any, check: core_schema.ValidatorFunctionWrapHandler) -> BaseMessage:
    if isinstance(value, Mapping) and "role" not in value:
        if cls is not BaseMessage:
            value = {"type": cls.type, **value}
        if _is_own_form(value):
            values = check(from_plain_json(dict(value)))
            return CLASSES[values["type"]](**omit(values, "type"))

    messages = convert_to_messages([value])
    if len(messages) != 1:
        raise ValueError(f"This holds {len(messages)} messages. Pass the whole list through convert_to_messages first.")
    check(_values_of(messages[0]))
    return messages[0]


def _is_own_form(value: Mapping[str, Any]) -> bool:
    message_class = CLASSES.get(value.get("type", ""))
    if message_class is None or "content" not in value:
        return False
    return value.keys() <= {"type", *(field.name for field in fields(message_class))}


def _write(message: Any, write: core_schema.SerializerFunctionWrapHandler, info: core_schema.SerializationInfo) -> Any:
    if not isinstance(message, BaseMessage):
        return write(message)  # Another member of a union, which this refuses.
    values = _values_of(message)
    if info.mode_is_json():
        values = {name: _tagged(field_value) for name, field_value in values.items()}
    return write(values)


def _tagged(value: object) -> object:
    try:
        return to_json(value, partial(to_jsonable_python, bytes_mode="base64"))
    except PydanticSerializationError:
        return value  # Pydantic refuses it later, unless the field is excluded.


def _values_of(message: BaseMessage) -> JSON:
    return {"type": message.type} | {field.name: getattr(message, field.name) for field in fields(message)}
