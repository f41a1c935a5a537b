"""The `mistralai` SDK.

The SDK has no raw path, and its models drop what they do not know and fail on odd chunks. So it is given an empty
request to authenticate and send, while its HTTP client puts in the real body and keeps the real response.
"""

import copy
import inspect
from contextlib import aclosing
from functools import cache
from typing import Any

from toolcall._internal.concurrency import resolve
from toolcall._internal.json import encode
from toolcall.wire import Exchange, Request, Transport
from toolcall.wire.http import read_response, refused, roomy_client
from toolcall.wire.timeouts import read_timeout

from .error_bodies import aread_error, read_error
from .timeouts import httpx_timeout, in_milliseconds


class MistralTransport(Transport):
    """One `Mistral` client is both sync and async."""

    extra = "mistral"
    key_attributes = ("sdk_configuration.security.api_key",)

    def connect(self, blocking: bool) -> Any:
        """Return a `Mistral` client."""
        import httpx2
        from mistralai.client import Mistral

        option_name = "client" if blocking else "async_client"
        options = {option_name: roomy_client(httpx2, blocking), **self.client_options}
        client = Mistral(api_key=self.key(), server_url=self.base_url, **options)
        # The SDK forgets its HTTP client when a dropped client is collected, which comes before `disconnect`.
        vars(client)["_http_in_use"] = getattr(client.sdk_configuration, option_name)
        chat: Any = client.chat  # The SDK imports its chat API at first use, which must not be on a loop.
        _known_fields(chat.__class__)
        return client

    def disconnect(self, client: Any, blocking: bool) -> Any:
        """Close the one of the client's two HTTP clients that was used."""
        if blocking:
            return client._http_in_use.close()
        return client._http_in_use.aclose()

    def is_async(self, client: Any) -> None:
        """Return `None`, since the client can be either."""

    async def send(self, client: Any, request: Request, blocking: bool) -> Exchange:
        """Send `request`, and read the raw response."""
        _check_fields(client.chat, request)
        config = client.chat.sdk_configuration
        http: _RawHttp
        if blocking:
            http = _SyncRawHttp(config.client, request)
            stream = _with_http_client(client.chat, http).stream
        else:
            http = _AsyncRawHttp(config.async_client, request)
            stream = _with_http_client(client.chat, http).stream_async
        try:
            sent = stream(
                model=request.model,
                messages=[],
                retries=None,
                timeout_ms=in_milliseconds(read_timeout(self.timeout, request)),
                http_headers=_headers(request),
            )
            await resolve(sent)
        except Exception as error:
            if getattr(error, "raw_response", None) is None:
                raise
            yield refused(http.response, error)
            return
        async with aclosing(read_response(http.response, blocking, request.deadline)) as exchange:
            async for item in exchange:
                yield item


class _RawHttp:
    """The SDK's HTTP client for one request. It sends `request`, and keeps a successful `response` unread."""

    def __init__(self, http: Any, request: Request) -> None:
        self.http = http
        self.request = request
        self.response: Any = None

    def build_request(self, method: str, url: Any, **fields: Any) -> Any:
        import httpx2

        fields["content"] = encode(self.request.body)
        if isinstance(fields.get("timeout"), int | float):
            fields["timeout"] = httpx_timeout(httpx2, fields["timeout"], self.http)
        return self.http.build_request(method, url, **fields)

    def _empty_stream(self) -> Any:
        """Return the response that the SDK gets in place of the real one."""
        response_class = type(self.response)
        return response_class(200, headers={"content-type": "text/event-stream"}, request=self.response.request)


class _SyncRawHttp(_RawHttp):
    def send(self, request: Any, **_: Any) -> Any:
        self.response = self.http.send(request, stream=True, follow_redirects=False)
        if self.response.is_success:
            return self._empty_stream()
        read_error(self.response, self.request)
        return self.response


class _AsyncRawHttp(_RawHttp):
    async def send(self, request: Any, **_: Any) -> Any:
        self.response = await self.http.send(request, stream=True, follow_redirects=False)
        if self.response.is_success:
            return self._empty_stream()
        await aread_error(self.response, self.request)
        return self.response


def _with_http_client(chat: Any, http: _RawHttp) -> Any:
    """Return a copy of the SDK's chat API that uses `http`. Other calls share the original."""
    config = copy.copy(chat.sdk_configuration)
    config.client = http
    config.async_client = http
    chat = copy.copy(chat)
    chat.sdk_configuration = config
    return chat


def _headers(request: Request) -> dict[str, str]:
    accept = "text/event-stream" if request.stream else "application/json"
    return {"accept": accept, **request.headers}


def _check_fields(chat: Any, request: Request) -> None:
    unknown = request.body.keys() - _known_fields(chat.__class__)
    if unknown:
        raise ValueError(
            f"Mistral's SDK has no field {min(unknown)!r}. To send it all the same, use "
            f'init_chat_model("openai-chat:{request.model}", base_url="https://api.mistral.ai/v1", api_key=...).'
        )


@cache
def _known_fields(chat_class: Any) -> frozenset[str]:
    return frozenset(inspect.signature(chat_class.stream).parameters)
