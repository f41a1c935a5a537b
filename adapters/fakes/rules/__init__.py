"""What each provider refuses in a request. A rule yields one sentence for each thing that it refuses.

Rules read a request as if it were well formed. The caller reports a `KeyError` or `TypeError` as a malformed request.
"""

from . import anthropic, bedrock, cohere, gemini, mistral, openai_chat, openai_responses

__all__ = ["anthropic", "bedrock", "cohere", "gemini", "mistral", "openai_chat", "openai_responses"]
