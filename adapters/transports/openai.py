"""The `openai` SDK, which also carries every compatible host."""

import os
import re
from typing import Any
from urllib.parse import urlsplit

from .stainless import StainlessTransport

# The SDK fills these in from the environment.
_ACCOUNT_HEADERS = ("OpenAI-Organization", "OpenAI-Project")


class OpenAITransport(StainlessTransport):
    """JSON and server-sent events with a bearer token."""

    def connect(self, blocking: bool) -> Any:
        """Return an `OpenAI` or `AsyncOpenAI` client that sends none of OpenAI's credentials to another host."""
        url = self.url()
        key = self.key() or "none"  # Without a key of its own the SDK would send OPENAI_API_KEY.
        import openai

        options = self.client_options
        if not self.is_openai:
            options = self.options_without(openai.omit, key, "OPENAI_CUSTOM_HEADERS", *_ACCOUNT_HEADERS)
        client_class = openai.OpenAI if blocking else openai.AsyncOpenAI
        return client_class(api_key=key, base_url=url, **options)

    @property
    def is_openai(self) -> bool:
        """Whether the host is the one that OpenAI's variables are meant for."""
        return "OPENAI_API_KEY" in self.provider.key_env and not self.elsewhere

    def url(self) -> str:
        """Return the host's base URL."""
        provider = self.provider
        url = self.base_url or provider.base_url
        if not url:
            raise ValueError(f"Say where {provider.name} is: pass base_url= or set {provider.base_url_env}.")
        return self._with_sdk_path(url)

    def _with_sdk_path(self, url: str) -> str:
        """Read a URL as the vendor's own SDK would, unless it has the API's version in it already."""
        provider = self.provider
        parts = urlsplit(url)
        if not provider.sdk_path or re.search(r"/v\d", parts.path):
            return url
        if provider.base_url and parts.netloc == urlsplit(provider.base_url).netloc:
            return provider.base_url
        is_from_variable = url == os.environ.get(provider.base_url_env or "")
        if is_from_variable:
            return url.rstrip("/") + provider.sdk_path
        return url


class AzureTransport(OpenAITransport):
    """Azure's v1 API, where the model is the deployment's name. For other set-ups, pass `client=AzureOpenAI(...)`."""

    def url(self) -> str:
        """Return the base URL, with the API's path added to a bare endpoint."""
        url = super().url().rstrip("/")
        if urlsplit(url).path:
            return url
        return f"{url}/openai/v1"
