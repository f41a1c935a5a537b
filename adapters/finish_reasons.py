"""Every provider's finish reasons, in lower case.

One table serves all wires, because gateways pass on the words of the provider behind them. Whether a reply has calls is
read from its content, so the reasons that announce calls mean only that the model finished.
"""

from toolcall.wire.endings import BAD_CALL, GAVE_UP, Ending, Failure, Meaning

_INTERRUPTED = Ending("other", early=True)
_CANCELLED = Failure("server", "The reply was cancelled", retryable=False)
# Asking again would start a second reply beside the one that is still being written.
_NOT_READY = Failure("incomplete_stream", "The provider is still writing the reply", retryable=False)

_OPENAI_CHAT: dict[str, Meaning] = {
    "stop": "stop",
    "tool_calls": "stop",
    "function_call": "stop",
    "length": "length",
    "content_filter": "content_filter",
}

# A response's status, and the reasons for which it is incomplete.
_OPENAI_RESPONSES: dict[str, Meaning] = {
    "completed": "stop",
    "failed": GAVE_UP,
    "cancelled": _CANCELLED,
    "queued": _NOT_READY,
    "in_progress": _NOT_READY,
    "incomplete": _INTERRUPTED,
    "max_output_tokens": "length",
    "max_messages": "length",
    "reasoning_deadline_exceeded": "length",
    "steered": _INTERRUPTED,
}

_ANTHROPIC: dict[str, Meaning] = {
    "end_turn": "stop",
    "tool_use": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "content_filter",
    "schema_enforcement_failed": Ending("other", early=True, discards=True),
    "server_timeout": _INTERRUPTED,
    "pause_turn": "other",
    "compaction": "other",
}

_MISTRAL: dict[str, Meaning] = {
    "model_length": "length",
    "error": GAVE_UP,
}

_COHERE: dict[str, Meaning] = {
    "complete": "stop",
    "tool_call": "stop",
    "error_limit": "length",
    "error_toxic": "content_filter",
    "timeout": GAVE_UP,
    "user_cancel": _CANCELLED,
}

_GEMINI: dict[str, Meaning] = {
    "continuation": "length",  # Unless a further request finishes the reply.
    "safety": "content_filter",
    "recitation": "content_filter",
    "language": "content_filter",
    "blocklist": "content_filter",
    "prohibited_content": "content_filter",
    "spii": "content_filter",
    "escalation": "content_filter",
    "model_armor": "content_filter",
    "image_safety": "content_filter",
    "image_recitation": "content_filter",
    "image_blocklist": "content_filter",
    "image_prohibited_content": "content_filter",
    "image_spii": "content_filter",
    "image_model_armor": "content_filter",
    "other": "other",
    "image_other": "other",
    "no_image": "other",
    "too_many_tool_calls": _INTERRUPTED,
    "unexpected_tool_call": Ending("stop", rejects_a_call=True),
    "malformed_function_call": BAD_CALL,
    "malformed_response": GAVE_UP,
    "missing_thought_signature": Failure("bad_request", "The provider refused the history"),
    "pup_limited_disabled": Failure("authentication", "The provider has limited or disabled this account"),
}

_BEDROCK: dict[str, Meaning] = {
    "guardrail_intervened": "content_filter",
    "content_filtered": "content_filter",
    "malformed_tool_use": BAD_CALL,
    "malformed_model_output": Failure("malformed_tool_call", "The provider rejected its model's output"),
}

_COMPATIBLE_HOSTS: dict[str, Meaning] = {
    "eos": "stop",  # Together
    "eos_token": "stop",  # Text Generation Inference
    "abort": GAVE_UP,  # vLLM
    "insufficient_system_resource": GAVE_UP,  # DeepSeek
    "network_error": GAVE_UP,  # Z.ai
    "sensitive": "content_filter",  # Z.ai
}

FINISH_REASONS = (
    _OPENAI_CHAT | _OPENAI_RESPONSES | _ANTHROPIC | _MISTRAL | _COHERE | _GEMINI | _BEDROCK | _COMPATIBLE_HOSTS
)
