"""OpenAI Responses, used without server-side state."""

from .request import ResponsesAdapter
from .stream import ResponsesDecoder

__all__ = ["ResponsesAdapter", "ResponsesDecoder"]
