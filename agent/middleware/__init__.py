"""Hooks around an agent's steps, and the built-in middleware."""

from ..hooks.decorators import (
    after_agent,
    after_model,
    before_agent,
    before_model,
    dynamic_prompt,
    filter_logged,
    filter_message,
    filter_stream,
    wrap_model_call,
    wrap_tool_call,
)
from ..hooks.filters import FilterContext
from ..hooks.middleware import AgentMiddleware, hook_config, inline, require_tools
from ..hooks.requests import ExtendedModelResponse, ModelRequest, ModelResponse, ToolCallRequest
from ..hooks.rules import ApprovalRule
from ..hooks.runtime import Runtime
from ..threads.schema import AgentState, PrivateStateAttr
from .approval import HumanInTheLoopMiddleware, InterruptOnConfig
from .context_editing import ClearToolUsesEdit, ContextEditingMiddleware
from .cost_limit import CostLimitExceededError, CostLimitMiddleware, UnknownPriceError
from .errors import (
    LimitExceededError,
    ModelCallLimitExceededError,
    PIIDetectionError,
    RunStoppedError,
    TokenLimitExceededError,
    ToolCallLimitExceededError,
)
from .model_call_limit import ModelCallLimitMiddleware
from .model_fallback import ModelFallbackMiddleware
from .model_retry import ModelRetryMiddleware
from .pii.middleware import PIIMatch, PIIMiddleware
from .prompt_caching import PromptCachingMiddleware
from .summarization import SummarizationMiddleware
from .todo_list import TodoListMiddleware
from .token_limit import TokenLimitMiddleware
from .tool_call_limit import ToolCallLimitMiddleware
from .tool_error import ToolErrorMiddleware
from .tool_result_limit import ToolResultLimitMiddleware
from .tool_retry import ToolRetryMiddleware
from .tool_search.middleware import ToolSearchMiddleware
from .tool_selector import LLMToolSelectorMiddleware

__all__ = [
    "AgentMiddleware",
    "AgentState",
    "ApprovalRule",
    "ClearToolUsesEdit",
    "ContextEditingMiddleware",
    "CostLimitExceededError",
    "CostLimitMiddleware",
    "ExtendedModelResponse",
    "FilterContext",
    "HumanInTheLoopMiddleware",
    "InterruptOnConfig",
    "LLMToolSelectorMiddleware",
    "LimitExceededError",
    "ModelCallLimitExceededError",
    "ModelCallLimitMiddleware",
    "ModelFallbackMiddleware",
    "ModelRequest",
    "ModelResponse",
    "ModelRetryMiddleware",
    "PIIDetectionError",
    "PIIMatch",
    "PIIMiddleware",
    "PrivateStateAttr",
    "PromptCachingMiddleware",
    "RunStoppedError",
    "Runtime",
    "SummarizationMiddleware",
    "TodoListMiddleware",
    "TokenLimitExceededError",
    "TokenLimitMiddleware",
    "ToolCallLimitExceededError",
    "ToolCallLimitMiddleware",
    "ToolCallRequest",
    "ToolErrorMiddleware",
    "ToolResultLimitMiddleware",
    "ToolRetryMiddleware",
    "ToolSearchMiddleware",
    "UnknownPriceError",
    "after_agent",
    "after_model",
    "before_agent",
    "before_model",
    "dynamic_prompt",
    "filter_logged",
    "filter_message",
    "filter_stream",
    "hook_config",
    "inline",
    "require_tools",
    "wrap_model_call",
    "wrap_tool_call",
]
