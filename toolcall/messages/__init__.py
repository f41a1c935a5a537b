"""Messages, streamed chunks, and the functions that convert, trim and store them."""

from .chunks import AIMessageChunk, ToolCallChunk
from .citations import Citation
from .convert import convert_to_messages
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
    "count_tokens_approximately",
    "dumps",
    "loads",
    "safe_cuts",
    "trim_messages",
]
