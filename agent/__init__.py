"""An agent: a model and its tools in a loop, with middleware, threads and pauses."""

from toolcall.errors import StructuredOutputValidationError
from toolcall.messages import REMOVE_ALL_MESSAGES
from toolcall.tools import ToolRuntime

from .agent import Agent, create_agent
from .cache import InMemoryCache
from .compat.executor import AgentExecutor, create_tool_calling_agent
from .compat.prompts import ChatPromptTemplate, MessagesPlaceholder
from .errors import (
    EmptyReplyError,
    GraphRecursionError,
    InvalidToolCallsError,
    InvalidUpdateError,
    ResumeError,
    RunCancelledError,
    ThreadBusyError,
    ThreadMismatchError,
    ThreadStoreError,
    ToolTimeoutError,
)
from .hooks.decisions import Decision
from .hooks.pauses import interrupt
from .hooks.requests import Command
from .hooks.runtime import Runtime, get_stream_writer
from .loop.streaming import StreamMode
from .store import InMemoryStore, PostgresStore, SqliteStore
from .structured_output import AutoStrategy, MultipleStructuredOutputsError, ProviderStrategy, ToolStrategy
from .threads.history import StateSnapshot
from .threads.interrupts import Interrupt
from .threads.savers.memory import InMemorySaver
from .threads.savers.postgres import PostgresSaver
from .threads.savers.search import ThreadSummary
from .threads.savers.sqlite import SqliteSaver
from .threads.schema import AgentState, PrivateStateAttr, add_messages
from .threads.status import ThreadStatus

__all__ = [
    "REMOVE_ALL_MESSAGES",
    "Agent",
    "AgentExecutor",
    "AgentState",
    "AutoStrategy",
    "ChatPromptTemplate",
    "Command",
    "Decision",
    "EmptyReplyError",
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
    "PostgresStore",
    "PrivateStateAttr",
    "ProviderStrategy",
    "ResumeError",
    "RunCancelledError",
    "Runtime",
    "SqliteSaver",
    "SqliteStore",
    "StateSnapshot",
    "StreamMode",
    "StructuredOutputValidationError",
    "ThreadBusyError",
    "ThreadMismatchError",
    "ThreadStatus",
    "ThreadStoreError",
    "ThreadSummary",
    "ToolRuntime",
    "ToolStrategy",
    "ToolTimeoutError",
    "add_messages",
    "create_agent",
    "create_tool_calling_agent",
    "get_stream_writer",
    "interrupt",
]
