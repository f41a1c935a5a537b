"""`transport="http"`: the requests that the SDKs would send, sent by the HTTP client alone."""

import os
from collections.abc import Mapping
from contextlib import aclosing
from typing import Any
from urllib.parse import urlsplit

from toolcall._internal.concurrency import resolve
from toolcall._internal.json import JSON, encode
from toolcall.wire import Exchange, Provider, Request, Transport
from toolcall.wire.http import read_response, roomy_client
from toolcall.wire.registry import load
from toolcall.wire.timeouts import read_timeout

from ..anthropic.betas import betas_in, with_betas
from .anthropic import AnthropicTransport
from .cohere import CohereTransport
from .google import GeminiTransport, VertexTransport, model_path
from .mistral import MistralTransport
from .openai import AzureTransport, OpenAITransport
from .stainless import headers_in_variable
from .timeouts import httpx_timeout

_ANTHROPIC_VERSION = "2026-10-21"
_OPENAI_ACCOUNT_VARIABLES = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}
_VERTEX_EXPRESS_URL = "https://aiplatform.googleapis.com"


class HttpTransport(Transport):
    """Posts JSON with a bearer token. `client_options` are arguments for the `httpx2` client."""

    # What a provider overrides.

    def url(self) -> str:
        """Return the host's base URL."""
        url = self.base_url or self.provider.base_url
        if not url:
            raise ValueError(f"Say where {self.provider.name} is: pass base_url=.")
        return url

    def path(self, request: Request) -> str:
        """Return what follows the base URL."""
        return request.path

    def client_headers(self) -> dict[str, str]:
        """Return the headers of every request. Of two with one name, the later wins."""
        return {"Authorization": f"Bearer {self.key() or 'none'}"}

    def request_headers(self, client: Any, request: Request) -> Mapping[str, str]:
        """Return the headers of one request, which replace the client's."""
        return request.headers

    def body(self, request: Request) -> JSON:
        """Return the JSON to send."""
        return request.body

    # The same for all.

    def connect(self, blocking: bool) -> Any:
        """Return an `httpx2` client that holds the key."""
        import httpx2

        headers = httpx2.Headers({"Accept": "application/json", "Content-Type": "application/json"})
        for name, value in self.client_headers().items():
            headers[name] = value
        headers.update(self.client_options.get("headers"))
        return roomy_client(httpx2, blocking, **{**self.client_options, "headers": headers})

    def disconnect(self, client: Any, blocking: bool) -> Any:
        """Close the client."""
        return client.close() if blocking else client.aclose()

    async def send(self, client: Any, request: Request, blocking: bool) -> Exchange:
        """Send `request`, and read the response."""
        import httpx2

        prepared = client.build_request(
            "POST",
            _joined(self.url(), self.path(request)),
            content=encode(self.body(request)),
            headers=self.request_headers(client, request),
            timeout=httpx_timeout(httpx2, read_timeout(self.timeout, request), client),
        )
        # A redirect would carry the key's header to wherever it points.
        response = await resolve(client.send(prepared, stream=True, follow_redirects=False))
        async with aclosing(read_response(response, blocking, request.deadline)) as exchange:
            async for item in exchange:
                yield item


class _OpenAI(HttpTransport, OpenAITransport):
    def url(self) -> str:
        return OpenAITransport.url(self)

    def client_headers(self) -> dict[str, str]:
        headers = super().client_headers()
        if not self.is_openai:
            return headers
        for name, variable in _OPENAI_ACCOUNT_VARIABLES.items():
            if os.environ.get(variable):
                headers[name] = os.environ[variable]
        return headers | headers_in_variable("OPENAI_CUSTOM_HEADERS")


class _Azure(HttpTransport, AzureTransport):
    def url(self) -> str:
        return AzureTransport.url(self)


class _Anthropic(HttpTransport):
    def client_headers(self) -> dict[str, str]:
        headers = super().client_headers() | {"anthropic-version": _ANTHROPIC_VERSION}
        if self.elsewhere:
            return headers
        return headers | headers_in_variable("ANTHROPIC_CUSTOM_HEADERS")

    def request_headers(self, client: Any, request: Request) -> Mapping[str, str]:
        if not betas_in(request.headers):
            return request.headers
        return with_betas(request.headers, betas_in(client.headers))


class _Mistral(HttpTransport):
    def request_headers(self, client: Any, request: Request) -> Mapping[str, str]:
        if not request.stream:
            return request.headers
        return {"accept": "text/event-stream", **request.headers}


class _Cohere(HttpTransport):
    def body(self, request: Request) -> JSON:
        return {**request.body, "stream": request.stream}


class _Gemini(HttpTransport):
    _collection = "models"
    _default_version = "v1"
    _beta_version = "v1beta"

    def client_headers(self) -> dict[str, str]:
        return {"x-goog-api-key": self.key() or ""}

    def path(self, request: Request) -> str:
        version = os.environ.get("GOOGLE_GENAI_API_VERSION") or self._default_version
        if version == "beta":
            version = self._beta_version
        return f"{version}/{model_path(request, self._collection)}"


class _VertexExpress(_Gemini):
    _collection = "publishers/google/models"
    _default_version = "v1beta1"
    _beta_version = "v1beta1"

    def url(self) -> str:
        return self.base_url or _VERTEX_EXPRESS_URL


# By exact class: a subclass may sign its requests in a way that only it knows.
_REPLACEMENTS: dict[type[Transport], type[HttpTransport]] = {
    OpenAITransport: _OpenAI,
    AzureTransport: _Azure,
    AnthropicTransport: _Anthropic,
    MistralTransport: _Mistral,
    CohereTransport: _Cohere,
    GeminiTransport: _Gemini,
    VertexTransport: _VertexExpress,
}


def transport_for(provider: Provider, has_key: bool) -> type[HttpTransport]:
    """Return the transport that reaches `provider` with no SDK. Raises `ValueError` if there is none."""
    replacement = _REPLACEMENTS.get(load(provider.transport))
    if replacement is None:
        raise ValueError(f'The provider {provider.name!r} needs its SDK. Leave out transport="http".')
    if replacement is _VertexExpress and not has_key:
        raise ValueError('Vertex AI needs its SDK to sign in. Pass api_key=, or leave out transport="http".')
    return replacement


def _joined(base_url: str, path: str) -> str:
    """Return `path` under `base_url`, with the queries of both."""
    base = urlsplit(base_url)
    path, _, own_query = path.partition("?")
    whole_path = f"{base.path.rstrip('/')}/{path.lstrip('/')}"
    query = "&".join(filter(None, [base.query, own_query]))
    return base._replace(path=whole_path, query=query).geturl()
