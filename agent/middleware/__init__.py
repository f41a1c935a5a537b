"""Hooks around an agent's steps, and the built-in middleware."""

from ..runtime import Runtime
from ..state import AgentState, PrivateStateAttr
from ..types import ExtendedModelResponse, ModelRequest, ModelResponse, ToolCallRequest
from .base import (
    AgentMiddleware,
    after_agent,
    after_model,
    before_agent,
    before_model,
    dynamic_prompt,
    filter_message,
    filter_stream,
    hook_config,
    inline,
    require_tools,
    wrap_model_call,
    wrap_tool_call,
)
from .human_in_the_loop import HumanInTheLoopMiddleware, InterruptOnConfig

__all__ = [
    "AgentMiddleware",
    "AgentState",
    "ExtendedModelResponse",
    "HumanInTheLoopMiddleware",
    "InterruptOnConfig",
    "ModelRequest",
    "ModelResponse",
    "PrivateStateAttr",
    "Runtime",
    "ToolCallRequest",
    "after_agent",
    "after_model",
    "before_agent",
    "before_model",
    "dynamic_prompt",
    "filter_message",
    "filter_stream",
    "hook_config",
    "inline",
    "require_tools",
    "wrap_model_call",
    "wrap_tool_call",
]
