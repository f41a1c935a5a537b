"""An agent: a model and its tools in a loop, with middleware, threads and pauses."""

from toolcall.errors import StructuredOutputValidationError
from toolcall.messages import REMOVE_ALL_MESSAGES
from toolcall.tools import ToolRuntime

from .cache import InMemoryCache
from .errors import (
    GraphRecursionError,
    InvalidToolCallsError,
    InvalidUpdateError,
    ResumeError,
    ThreadBusyError,
    ThreadStoreError,
    ToolTimeoutError,
)
from .executor import AgentExecutor, create_tool_calling_agent
from .factory import Agent, create_agent
from .pauses import Interrupt, interrupt
from .prompts import ChatPromptTemplate, MessagesPlaceholder
from .runtime import Runtime, get_stream_writer
from .state import AgentState, PrivateStateAttr, add_messages
from .store import InMemoryStore
from .structured_output import AutoStrategy, MultipleStructuredOutputsError, ProviderStrategy, ToolStrategy
from .threads.postgres import PostgresSaver
from .threads.saver import InMemorySaver
from .threads.snapshots import StateSnapshot
from .threads.sqlite import SqliteSaver
from .types import Command

__all__ = [
    "REMOVE_ALL_MESSAGES",
    "Agent",
    "AgentExecutor",
    "AgentState",
    "AutoStrategy",
    "ChatPromptTemplate",
    "Command",
    "GraphRecursionError",
    "InMemoryCache",
    "InMemorySaver",
    "InMemoryStore",
    "Interrupt",
    "InvalidToolCallsError",
    "InvalidUpdateError",
    "MessagesPlaceholder",
    "MultipleStructuredOutputsError",
    "PostgresSaver",
    "PrivateStateAttr",
    "ProviderStrategy",
    "ResumeError",
    "Runtime",
    "SqliteSaver",
    "StateSnapshot",
    "StructuredOutputValidationError",
    "ThreadBusyError",
    "ThreadStoreError",
    "ToolRuntime",
    "ToolStrategy",
    "ToolTimeoutError",
    "add_messages",
    "create_agent",
    "create_tool_calling_agent",
    "get_stream_writer",
    "interrupt",
]
