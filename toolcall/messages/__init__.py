"""Messages, streamed chunks, and the functions that convert, trim and store them."""

from .chunks import AIMessageChunk, ToolCallChunk
from .citations import Citation
from .compat import get_buffer_string, messages_from_dict, messages_to_dict
from .compat_openai import convert_to_openai_messages
from .convert import convert_to_messages
from .pydantic_schema import message_schema
from .serialize import dumps, loads
from .trim import count_tokens_approximately, safe_cuts, trim_messages
from .types import (
    REMOVE_ALL_MESSAGES,
    AIMessage,
    BaseMessage,
    HumanMessage,
    InvalidToolCall,
    RemoveMessage,
    SystemMessage,
    ToolCall,
    ToolMessage,
    UsageMetadata,
)

AnyMessage = BaseMessage

# Set here, because reading a message takes the converters, which import the classes.
BaseMessage.__get_pydantic_core_schema__ = classmethod(message_schema)  # type: ignore[attr-defined]

__all__ = [
    "REMOVE_ALL_MESSAGES",
    "AIMessage",
    "AIMessageChunk",
    "AnyMessage",
    "BaseMessage",
    "Citation",
    "HumanMessage",
    "InvalidToolCall",
    "RemoveMessage",
    "SystemMessage",
    "ToolCall",
    "ToolCallChunk",
    "ToolMessage",
    "UsageMetadata",
    "convert_to_messages",
    "convert_to_openai_messages",
    "count_tokens_approximately",
    "dumps",
    "get_buffer_string",
    "loads",
    "messages_from_dict",
    "messages_to_dict",
    "safe_cuts",
    "trim_messages",
]
