"""The `google-genai` SDK, for the Gemini API and Vertex AI."""

import os
from contextlib import aclosing
from typing import Any
from urllib.parse import quote

from toolcall._internal.concurrency import resolve
from toolcall._internal.json import JSON, sendable, without_none
from toolcall.errors import ProviderError
from toolcall.wire import Exchange, Request, Response, Transport
from toolcall.wire.http import read_response, roomy_client, safe_headers


class GeminiTransport(Transport):
    """The SDK's public stream drops unknown fields and cannot be closed early, so this uses the layer beneath it."""

    extra = "gemini"
    key_attributes = ("_api_client.api_key", "_api_client._credentials.token")
    _collection = "models"

    def connect(self, blocking: bool) -> Any:
        """A `genai.Client` on httpx that follows no redirect."""
        import httpx2
        from google import genai

        own = {"httpx_client" if blocking else "httpx_async_client": roomy_client(httpx2, blocking)}
        http: Any = {**without_none(base_url=self.base_url), **own, **self.client_options.get("http_options", {})}
        client = genai.Client(**{**self.credentials(), **self.client_options, "http_options": http})
        vars(client)["_own_http"] = own.popitem()[1]
        return client

    def credentials(self) -> JSON:
        """The arguments that say which service the client is for, and who calls."""
        return {"vertexai": False, "api_key": self.key()}

    def disconnect(self, client: Any, blocking: bool) -> Any:
        """The SDK leaves an HTTP client that it was given open."""
        client.close()
        return client._own_http.close() if blocking else client._own_http.aclose()

    def is_async(self, client: Any) -> bool:
        """A user's client may use aiohttp for async calls, so only its sync side is used."""
        return False

    async def send(self, client: Any, request: Request, blocking: bool) -> Exchange:
        """Send `request`, and read the raw response."""
        from google.auth.exceptions import GoogleAuthError
        from google.genai.errors import APIError

        model = request.model if "/" in request.model else f"{self._collection}/{request.model}"
        path = quote(model, safe="/@") + (":streamGenerateContent?alt=sse" if request.stream else ":generateContent")
        timeout = None if self.timeout is None else max(1, int(self.timeout * 1000))
        api = client._api_client
        prepared = api._build_request(
            "post", path, sendable(request.body), {"headers": dict(request.headers), "timeout": timeout}
        )
        try:
            answer = await resolve((api._request_once if blocking else api._async_request_once)(prepared, stream=True))
        except APIError as error:
            yield Response(error.response.status_code, safe_headers(error.response.headers), error.details, cause=error)
            return
        except GoogleAuthError as error:
            raise _no_credentials(error) from error
        async with aclosing(read_response(answer.response_stream, blocking)) as exchange:
            async for item in exchange:
                yield item


class VertexTransport(GeminiTransport):
    """With `api_key=`, express mode. Otherwise Google's default credentials, project and location."""

    _collection = "publishers/google/models"

    def connect(self, blocking: bool) -> Any:
        """A `genai.Client` for Vertex AI."""
        if not (self._given_key or self.client_options.get("project") or os.environ.get("GOOGLE_CLOUD_PROJECT")):
            raise _no_credentials("no project is set")
        return super().connect(blocking)

    def credentials(self) -> JSON:
        """An explicit project keeps the SDK from sending the Gemini API's key."""
        project = {
            "project": os.environ.get("GOOGLE_CLOUD_PROJECT"),
            "location": os.environ.get("GOOGLE_CLOUD_LOCATION", "global"),
        }
        return {"vertexai": True, **({"api_key": self.key()} if self._given_key else project)}


def _no_credentials(reason: object) -> ProviderError:
    advice = "Set GOOGLE_CLOUD_PROJECT and GOOGLE_APPLICATION_CREDENTIALS, or pass api_key= or client=."
    return ProviderError(f"Cannot sign in to Vertex AI: {reason}. {advice}", "authentication")
