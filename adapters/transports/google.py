"""The `google-genai` SDK, for the Gemini API and Vertex AI."""

import os
from contextlib import AbstractContextManager, aclosing, nullcontext
from typing import Any
from urllib.parse import quote

from toolcall._internal.concurrency import resolve
from toolcall._internal.json import JSON, sendable, without_none
from toolcall.errors import ProviderError
from toolcall.wire import Exchange, Request, Response, Transport
from toolcall.wire.http import read_response, roomy_client, safe_headers
from toolcall.wire.timeouts import read_timeout

from .error_bodies import short_errors
from .timeouts import connect_timeout, in_milliseconds


class GeminiTransport(Transport):
    """The SDK's public stream drops unknown fields and cannot be closed early, so this uses the layer beneath it."""

    extra = "gemini"
    key_attributes = ("_api_client.api_key", "_api_client._credentials.token")
    _collection = "models"

    def connect(self, blocking: bool) -> Any:
        """Return a `genai.Client` on httpx that follows no redirect."""
        import httpx2
        from google import genai

        http_client = roomy_client(httpx2, blocking)
        option_name = "httpx_client" if blocking else "httpx_async_client"
        http_options = without_none(base_url=self.base_url)
        http_options[option_name] = http_client
        http_options.update(self.client_options.get("http_options", {}))

        options = {**self.credentials(), **self.client_options, "http_options": http_options}
        client = genai.Client(**options)
        vars(client)["_own_http"] = http_client
        return client

    def credentials(self) -> JSON:
        """Return the arguments that say which service the client is for, and who calls."""
        return {"vertexai": False, "api_key": self.key()}

    def disconnect(self, client: Any, blocking: bool) -> Any:
        """Close the client, and the HTTP client that it was given, which the SDK leaves open."""
        client.close()
        if blocking:
            return client._own_http.close()
        return client._own_http.aclose()

    def is_async(self, client: Any) -> bool:
        """Return `False`: a user's client may use aiohttp for async calls, so only its sync side is used."""
        return False

    async def send(self, client: Any, request: Request, blocking: bool) -> Exchange:
        """Send `request`, and read the raw response."""
        from google.auth.exceptions import GoogleAuthError
        from google.genai.errors import APIError

        api = client._api_client
        seconds = read_timeout(self.timeout, request)
        options = {"headers": dict(request.headers), "timeout": in_milliseconds(seconds)}
        prepared = api._build_request("post", model_path(request, self._collection), sendable(request.body), options)
        prepared.timeout = _with_connect_timeout(prepared.timeout, api, blocking)
        request_once = api._request_once if blocking else api._async_request_once
        try:
            with _short_errors(api, request, blocking):
                answer = await resolve(request_once(prepared, stream=True))
        except APIError as error:
            headers = safe_headers(error.response.headers)
            yield Response(error.response.status_code, headers, error.details, cause=error)
            return
        except GoogleAuthError as error:
            raise _no_credentials(error) from error
        async with aclosing(read_response(answer.response_stream, blocking, request.deadline)) as exchange:
            async for item in exchange:
                yield item


class VertexTransport(GeminiTransport):
    """With `api_key=`, express mode. Otherwise Google's default credentials, project and location."""

    _collection = "publishers/google/models"

    def connect(self, blocking: bool) -> Any:
        """Return a `genai.Client` for Vertex AI."""
        project = self.client_options.get("project") or os.environ.get("GOOGLE_CLOUD_PROJECT")
        if not project and not self.given_key:
            raise _no_credentials("no project is set")
        return super().connect(blocking)

    def credentials(self) -> JSON:
        """Return the caller's key, or else the project, which keeps the SDK from sending the Gemini API's key."""
        if self.given_key:
            return {"vertexai": True, "api_key": self.key()}
        return {
            "vertexai": True,
            "project": os.environ.get("GOOGLE_CLOUD_PROJECT"),
            "location": os.environ.get("GOOGLE_CLOUD_LOCATION", "global"),
        }


def model_path(request: Request, collection: str) -> str:
    """Return what follows the API's version in the URL. A model with a bare name is looked for in `collection`."""
    model = request.model
    if "/" not in model:
        model = f"{collection}/{model}"
    resource = quote(model, safe="/@")
    if request.stream:
        return f"{resource}:streamGenerateContent?alt=sse"
    return f"{resource}:generateContent"


def _http_client(api: Any, blocking: bool) -> Any:
    return api._httpx_client if blocking else api._async_httpx_client


def _short_errors(api: Any, request: Request, blocking: bool) -> AbstractContextManager[None]:
    if api._use_google_auth_sync():  # For mutual TLS, the SDK has no httpx client.
        return nullcontext()
    return short_errors(_http_client(api, blocking), request, blocking)


def _with_connect_timeout(seconds: float | None, api: Any, blocking: bool) -> tuple[float | None, ...]:
    """Return the SDK's one timeout as a tuple, which its HTTP client takes for connecting, reading and the rest."""
    connect = connect_timeout(seconds, _http_client(api, blocking))
    if api._use_google_auth_sync():  # For mutual TLS, the SDK sends through `requests`.
        return connect, seconds
    return connect, seconds, seconds, seconds


def _no_credentials(reason: object) -> ProviderError:
    advice = "Set GOOGLE_CLOUD_PROJECT and GOOGLE_APPLICATION_CREDENTIALS, or pass api_key= or client=."
    return ProviderError(f"Cannot sign in to Vertex AI: {reason}. {advice}", "authentication")
