"""OpenAI Chat Completions, and the many hosts that imitate it."""

from .formats import chat_call, joined_text, json_schema_format, result_text
from .request import ChatAdapter
from .stream import ChatDecoder

__all__ = ["ChatAdapter", "ChatDecoder", "chat_call", "joined_text", "json_schema_format", "result_text"]
