"""The `mistralai` SDK."""

import copy
import inspect
from contextlib import aclosing
from functools import cache
from typing import Any

from toolcall._internal.concurrency import resolve
from toolcall._internal.json import encode
from toolcall.wire import Exchange, Request, Transport
from toolcall.wire.http import read_response, refused, roomy_client


class _RawHttp:
    """The SDK's HTTP client for one request.

    The SDK has no raw path, and its models drop what they do not know and fail on odd chunks. So it is given a stub
    to authenticate and send, while this puts in the real body and keeps the real response.
    """

    def __init__(self, http: Any, body: bytes, blocking: bool) -> None:
        self.http, self.body = http, body
        self.response: Any = None
        self.send = self._send if blocking else self._asend

    def build_request(self, method: str, url: Any, **fields: Any) -> Any:
        return self.http.build_request(method, url, **{**fields, "content": self.body})

    def _send(self, request: Any, **_: Any) -> Any:
        self.response = self.http.send(request, stream=True, follow_redirects=False)
        if self.response.is_success:
            return self._stand_in()
        self.response.read()
        return self.response

    async def _asend(self, request: Any, **_: Any) -> Any:
        self.response = await self.http.send(request, stream=True, follow_redirects=False)
        if self.response.is_success:
            return self._stand_in()
        await self.response.aread()
        return self.response

    def _stand_in(self) -> Any:
        return type(self.response)(200, headers={"content-type": "text/event-stream"}, request=self.response.request)


@cache
def _fields(chat: Any) -> frozenset[str]:
    return frozenset(inspect.signature(chat.stream).parameters)


class MistralTransport(Transport):
    """One `Mistral` client is both sync and async."""

    extra = "mistral"
    key_attributes = ("sdk_configuration.security.api_key",)

    def connect(self, blocking: bool) -> Any:
        """A `Mistral` client."""
        import httpx2
        from mistralai.client import Mistral

        half = "client" if blocking else "async_client"
        options = {half: roomy_client(httpx2, blocking), **self.client_options}
        client = Mistral(api_key=self.key(), server_url=self.base_url, **options)
        # The SDK forgets it when a dropped client is collected, which comes before `disconnect`.
        vars(client)["_half_in_use"] = getattr(client.sdk_configuration, half)
        return client

    def disconnect(self, client: Any, blocking: bool) -> Any:
        """Close the half of the client that was used."""
        return client._half_in_use.close() if blocking else client._half_in_use.aclose()

    def is_async(self, client: Any) -> None:
        """Either."""

    async def send(self, client: Any, request: Request, blocking: bool) -> Exchange:
        """Send `request`, and read the raw response."""
        if unknown := request.body.keys() - _fields(client.chat.__class__):
            raise ValueError(
                f"Mistral's SDK has no field {min(unknown)!r}. To send it all the same, use "
                f'init_chat_model("openai-chat:{request.model}", base_url="https://api.mistral.ai/v1", api_key=...).'
            )
        chat = copy.copy(client.chat)
        config = chat.sdk_configuration = copy.copy(chat.sdk_configuration)
        http = _RawHttp(config.client if blocking else config.async_client, encode(request.body), blocking)
        config.client = config.async_client = http
        headers = {"accept": "text/event-stream" if request.stream else "application/json", **request.headers}
        timeout = None if self.timeout is None else max(1, int(self.timeout * 1000))
        send = chat.stream if blocking else chat.stream_async
        try:
            await resolve(
                send(model=request.model, messages=[], retries=None, timeout_ms=timeout, http_headers=headers)
            )
        except Exception as error:
            if getattr(error, "raw_response", None) is None:
                raise
            yield refused(http.response, error)
            return
        async with aclosing(read_response(http.response, blocking)) as exchange:
            async for item in exchange:
                yield item
