"""One tool-calling interface over every LLM provider."""

import pkgutil

__path__ = pkgutil.extend_path(__path__, __name__)

from .messages import AIMessage
