"""The `anthropic` SDK."""

from dataclasses import replace
from typing import Any

from toolcall.wire import Exchange, Request

from ..anthropic.betas import betas_in, with_betas
from .stainless import StainlessTransport


class AnthropicTransport(StainlessTransport):
    """For Claude on Vertex AI, or other credentials than a key, pass the SDK's client as `client=`."""

    extra = "anthropic"

    def connect(self, blocking: bool) -> Any:
        """Return an `Anthropic` or `AsyncAnthropic` client."""
        import anthropic

        key = self.key() or ""
        options = self.client_options
        if self.elsewhere:
            options = self.options_without(anthropic.omit, key, "ANTHROPIC_CUSTOM_HEADERS")
        url = self.base_url or self.provider.base_url
        client_class = anthropic.Anthropic if blocking else anthropic.AsyncAnthropic
        return client_class(api_key=key, base_url=url, **options)

    def send(self, client: Any, request: Request, blocking: bool) -> Exchange:
        """Send `request`. A stream through Bedrock is refused, because it does not use server-sent events."""
        is_bedrock = type(client).__name__.endswith("AnthropicBedrock")
        if request.stream and is_bedrock:
            raise ValueError(f'An AnthropicBedrock client cannot stream here. Use "bedrock:{request.model}".')
        if betas_in(request.headers):
            # The request's header would replace the client's own.
            request = replace(request, headers=with_betas(request.headers, betas_in(client.default_headers)))
        return super().send(client, request, blocking)
