"""The `anthropic` SDK."""

from typing import Any

from toolcall.wire import Exchange, Request

from .stainless import StainlessTransport


class AnthropicTransport(StainlessTransport):
    """For Claude on Vertex AI, or other credentials than a key, pass the SDK's client as `client=`."""

    extra = "anthropic"

    def connect(self, blocking: bool) -> Any:
        """An `Anthropic` or `AsyncAnthropic` client."""
        import anthropic

        key, options = self.key() or "", self.client_options
        if self.elsewhere:
            options = self.options_without(anthropic.omit, key, "ANTHROPIC_CUSTOM_HEADERS")
        make = anthropic.Anthropic if blocking else anthropic.AsyncAnthropic
        return make(api_key=key, base_url=self.base_url or self.provider.base_url, **options)

    def send(self, client: Any, request: Request, blocking: bool) -> Exchange:
        """As for `openai`, but Bedrock's streams are not server-sent events."""
        if request.stream and type(client).__name__.endswith("AnthropicBedrock"):
            raise ValueError(f'An AnthropicBedrock client cannot stream here. Use "bedrock:{request.model}".')
        return super().send(client, request, blocking)
