"""The `anthropic` SDK."""

from typing import Any

from .stainless import StainlessTransport


class AnthropicTransport(StainlessTransport):
    """For Claude on Vertex AI or Bedrock, or other credentials than a key, pass the SDK's client as `client=`."""

    extra = "anthropic"

    def connect(self, blocking: bool) -> Any:
        """An `Anthropic` or `AsyncAnthropic` client."""
        import anthropic

        make = anthropic.Anthropic if blocking else anthropic.AsyncAnthropic
        return make(api_key=self.key(), base_url=self.base_url or self.provider.base_url, **self.client_options)
