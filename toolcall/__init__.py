"""One tool-calling interface over every LLM provider.

PYTEST_DONT_REWRITE: without this, pytest warns if toolcall was imported before it started.
"""

import pkgutil

# Lets a checkout's `toolcall/` find the installed `toolcall.adapters` and `toolcall.agent`.
__path__ = pkgutil.extend_path(__path__, __name__)

from ._internal.config import RunConfig
from .chat_models import BaseChatModel, ChatAnthropic, ChatCohere, ChatMistralAI, ChatOpenAI, init_chat_model
from .chat_models.prices import Price
from .chat_models.receipts import answered_by
from .chat_models.tracking import TrackedUsage, track_usage
from .errors import ProviderError
from .messages import (
    AIMessage,
    AIMessageChunk,
    BaseMessage,
    HumanMessage,
    RemoveMessage,
    SystemMessage,
    ToolMessage,
    convert_to_messages,
    trim_messages,
)
from .tools import BaseTool, tool
from .wire.registry import get_adapter

__all__ = [
    "AIMessage",
    "AIMessageChunk",
    "BaseChatModel",
    "BaseMessage",
    "BaseTool",
    "ChatAnthropic",
    "ChatCohere",
    "ChatMistralAI",
    "ChatOpenAI",
    "HumanMessage",
    "Price",
    "ProviderError",
    "RemoveMessage",
    "RunConfig",
    "SystemMessage",
    "ToolMessage",
    "TrackedUsage",
    "answered_by",
    "convert_to_messages",
    "get_adapter",
    "init_chat_model",
    "tool",
    "track_usage",
    "trim_messages",
]
