"""Gemini's `generateContent`, on the Gemini API and on Vertex AI."""

from .reply import GeminiDecoder
from .request import GeminiAdapter

__all__ = ["GeminiAdapter", "GeminiDecoder"]
