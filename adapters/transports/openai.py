"""The `openai` SDK, which also carries every compatible host."""

from typing import Any
from urllib.parse import urlsplit

from .stainless import StainlessTransport


class OpenAITransport(StainlessTransport):
    """JSON and server-sent events with a bearer token."""

    def connect(self, blocking: bool) -> Any:
        """An `OpenAI` or `AsyncOpenAI` client that takes nothing of OpenAI's to another host."""
        url, key = self.url(), self.key() or "none"  # Without a key of its own the SDK would send OPENAI_API_KEY.
        import openai

        options = self.client_options
        if "OPENAI_API_KEY" not in self.provider.key_env or self.elsewhere:
            ambient = ("OPENAI_CUSTOM_HEADERS", "OpenAI-Organization", "OpenAI-Project")
            options = self.options_without(openai.omit, key, *ambient)
        return (openai.OpenAI if blocking else openai.AsyncOpenAI)(api_key=key, base_url=url, **options)

    def url(self) -> str:
        """Where the host is."""
        if url := self.base_url or self.provider.base_url:
            return url
        raise ValueError(f"Say where {self.provider.name} is: pass base_url= or set {self.provider.base_url_env}.")


class AzureTransport(OpenAITransport):
    """Azure's v1 API, where the model is the deployment's name. For other set-ups, pass `client=AzureOpenAI(...)`."""

    def url(self) -> str:
        """A bare endpoint gets the API's path."""
        url = super().url().rstrip("/")
        return url if urlsplit(url).path else f"{url}/openai/v1"
