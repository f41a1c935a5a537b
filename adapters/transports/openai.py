"""The `openai` SDK, which also carries every compatible host."""

import os
from typing import Any
from urllib.parse import urlsplit

from toolcall._json import JSON

from .stainless import StainlessTransport


class OpenAITransport(StainlessTransport):
    """JSON and server-sent events with a bearer token."""

    def connect(self, blocking: bool) -> Any:
        """An `OpenAI` or `AsyncOpenAI` client that takes nothing of OpenAI's to another host."""
        url, key = self.url(), self.key()
        import openai

        ambient: JSON = {}
        if "OPENAI_API_KEY" not in self.provider.key_env or (
            self.host and self.base_url != os.environ.get("OPENAI_BASE_URL")
        ):
            custom = [
                line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
            ]
            ambient = dict.fromkeys(filter(None, ["OpenAI-Organization", "OpenAI-Project", *custom]), openai.omit)
            ambient = {name: omit for name, omit in ambient.items() if name.lower() != "authorization"}
            ambient["Authorization"] = f"Bearer {key or 'none'}"
        options = {**self.client_options, "default_headers": ambient | self.client_options.get("default_headers", {})}
        # Without a key of its own the SDK would send OPENAI_API_KEY.
        return (openai.OpenAI if blocking else openai.AsyncOpenAI)(api_key=key or "none", base_url=url, **options)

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
