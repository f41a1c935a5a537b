"""The `cohere` SDK."""

from contextlib import AsyncExitStack, aclosing
from typing import Any

from toolcall._internal.json import dumps, sendable, without_none
from toolcall.wire import Exchange, Request, Response, Transport
from toolcall.wire.http import read_body, read_response, roomy_client, safe_headers

_ENCODED = "toolcall_encoded_body"


class _Unwrapping:
    """Lets a body pass through the SDK as one string. Walking it there would cost more than all the rest of a call."""

    def build_request(self, *args: Any, json: Any = None, **fields: Any) -> Any:
        return super().build_request(*args, **{**fields, "content": json[_ENCODED]})  # type: ignore[misc]


class CohereTransport(Transport):
    """Uses the raw streaming method even for whole replies: it alone leaves the response unread and never retries."""

    extra = "cohere"
    key_attributes = ("_client_wrapper._token",)

    def connect(self, blocking: bool) -> Any:
        """A `ClientV2` or `AsyncClientV2` that follows no redirect."""
        import cohere
        import httpx

        options = {"httpx_client": roomy_client(httpx, blocking, _Unwrapping), **self.client_options}
        make = cohere.ClientV2 if blocking else cohere.AsyncClientV2
        return make(api_key=self.key(), base_url=self.base_url or self.provider.base_url, **options)

    def disconnect(self, client: Any, blocking: bool) -> Any:
        """The client closes only as a context manager."""
        return (client.__exit__ if blocking else client.__aexit__)(None, None, None)

    async def send(self, client: Any, request: Request, blocking: bool) -> Exchange:
        """Send `request`, and read the raw response."""
        from cohere.core.api_error import ApiError

        body = {**request.body, "stream": request.stream}
        is_ours = self._given_client is None and "httpx_client" not in self.client_options
        body = {_ENCODED: dumps(body)} if is_ours else sendable(body)
        options = without_none(
            additional_body_parameters=body, additional_headers=request.headers, timeout=self.timeout
        )
        opening = client.with_raw_response.chat_stream(model=request.model, messages=[], request_options=options)
        async with AsyncExitStack() as stack:
            try:
                raw = stack.enter_context(opening) if blocking else await stack.enter_async_context(opening)
            except ApiError as error:
                body = read_body(error.body.encode()) if isinstance(error.body, str) else error.body
                yield Response(error.status_code or 500, safe_headers(error.headers or {}), body, cause=error)
                return
            async for item in await stack.enter_async_context(aclosing(read_response(raw.response, blocking))):
                yield item
