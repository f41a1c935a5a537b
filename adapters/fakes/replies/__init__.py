"""How each provider writes a reply, a stream and an error."""

from . import anthropic, bedrock, cohere, gemini, mistral, openai_chat, openai_responses

__all__ = ["anthropic", "bedrock", "cohere", "gemini", "mistral", "openai_chat", "openai_responses"]
