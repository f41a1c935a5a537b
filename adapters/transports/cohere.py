"""The `cohere` SDK."""

from contextlib import AsyncExitStack, aclosing
from typing import Any

from toolcall._internal.json import JSON, dumps, sendable, without_none
from toolcall.wire import Exchange, Request, Response, Transport
from toolcall.wire.http import read_body, read_response, roomy_client, safe_headers
from toolcall.wire.timeouts import read_timeout

from .error_bodies import short_errors
from .timeouts import httpx_timeout

_ENCODED_BODY = "toolcall_encoded_body"


class _EncodedBodyMixin:
    """Makes an HTTP client send a body that has passed through the SDK as one string.

    The SDK's walk over a body would cost more than all the rest of a call.
    """

    def build_request(self, *args: Any, json: Any = None, **fields: Any) -> Any:
        fields["content"] = json[_ENCODED_BODY]
        return super().build_request(*args, **fields)  # type: ignore[misc]


class CohereTransport(Transport):
    """Uses the raw streaming method even for whole replies: it alone leaves the response unread and never retries."""

    extra = "cohere"
    key_attributes = ("_client_wrapper._token",)

    def connect(self, blocking: bool) -> Any:
        """Return a `ClientV2` or `AsyncClientV2` that follows no redirect."""
        import cohere
        import httpx

        http_client = roomy_client(httpx, blocking, _EncodedBodyMixin)
        options = {"httpx_client": http_client, **self.client_options}
        url = self.base_url or self.provider.base_url
        client_class = cohere.ClientV2 if blocking else cohere.AsyncClientV2
        return client_class(api_key=self.key(), base_url=url, **options)

    def disconnect(self, client: Any, blocking: bool) -> Any:
        """Close the client, which the SDK allows only as the end of a `with` block."""
        if blocking:
            return client.__exit__(None, None, None)
        return client.__aexit__(None, None, None)

    async def send(self, client: Any, request: Request, blocking: bool) -> Exchange:
        """Send `request`, and read the raw response."""
        from cohere.core.api_error import ApiError

        options = without_none(
            additional_body_parameters=self._body(request),
            additional_headers=request.headers,
            timeout=self._timeout(client, request),
        )
        call = client.with_raw_response.chat_stream(model=request.model, messages=[], request_options=options)
        async with AsyncExitStack() as stack:
            try:
                with short_errors(_http_client(client), request, blocking):
                    if blocking:
                        raw = stack.enter_context(call)
                    else:
                        raw = await stack.enter_async_context(call)
            except ApiError as error:
                yield _error_response(error)
                return
            async with aclosing(read_response(raw.response, blocking, request.deadline)) as exchange:
                async for item in exchange:
                    yield item

    def _timeout(self, client: Any, request: Request) -> Any:
        import httpx

        seconds = read_timeout(self.timeout, request)
        if seconds is None:
            return None
        return httpx_timeout(httpx, seconds, _http_client(client))

    def _body(self, request: Request) -> JSON:
        body = {**request.body, "stream": request.stream}
        if self.has_own_client or "httpx_client" in self.client_options:
            return sendable(body)  # The user's HTTP client lacks `_EncodedBodyMixin`.
        return {_ENCODED_BODY: dumps(body)}


def _http_client(client: Any) -> Any:
    return client._client_wrapper.httpx_client.httpx_client


def _error_response(error: Any) -> Response:
    body = error.body
    if isinstance(body, str):
        body = read_body(body.encode())
    status = error.status_code or 500
    headers = safe_headers(error.headers or {})
    return Response(status, headers, body, cause=error)
