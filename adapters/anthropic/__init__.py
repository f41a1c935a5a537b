"""Anthropic Messages."""

from .request import AnthropicAdapter
from .stream import AnthropicDecoder

__all__ = ["AnthropicAdapter", "AnthropicDecoder"]
