"""What the `openai` and `anthropic` SDKs, which come from one generator, have in common."""

import os
from contextlib import aclosing
from typing import Any

from toolcall._internal.concurrency import resolve
from toolcall._internal.json import JSON, encode, sendable
from toolcall.wire import Exchange, Request, Transport
from toolcall.wire.http import read_response, refused
from toolcall.wire.timeouts import read_timeout

from .error_bodies import short_errors
from .timeouts import httpx_timeout


class StainlessTransport(Transport):
    """Posts through the SDK's `post`, which keeps its auth and connections but none of its typed models."""

    def options_without(self, omit: object, key: str, variable: str, *names: str) -> JSON:
        """Return `client_options`, changed so that the SDK does not send headers that it takes from the environment.

        Args:
            omit: The SDK's marker for a header that is left out.
            key: The API key, which replaces any other `Authorization`.
            variable: The environment variable that lists custom headers.
            names: Other headers to leave out.
        """
        headers: dict[str, object] = {}
        for name in (*names, *headers_in_variable(variable)):
            if name.lower() != "authorization":
                headers[name] = omit
        headers["Authorization"] = f"Bearer {key}"
        headers.update(self.client_options.get("default_headers", {}))
        return {**self.client_options, "default_headers": headers}

    async def send(self, client: Any, request: Request, blocking: bool) -> Exchange:
        """Send `request`, and read the raw response."""
        import httpx2

        payload: JSON
        if self.has_own_client:
            # A user's Azure, Vertex or Bedrock client reads the body to make the path, so it needs the dict.
            url = request.path
            payload = {"body": sendable(request.body)}
        else:
            # The SDK is quicker to read a whole URL than to join a path to its own.
            base_url = str(client.base_url).rstrip("/")
            url = f"{base_url}/{request.path.lstrip('/')}"
            payload = {"content": encode(request.body)}

        options = self._request_options(client, request)
        try:
            with short_errors(client._client, request, blocking):
                posted = client.post(url, cast_to=httpx2.Response, stream=True, options=options, **payload)
                response = await resolve(posted)
        except Exception as error:
            error_response = getattr(error, "response", None)
            if not isinstance(error_response, httpx2.Response):
                raise
            yield refused(error_response, error)
            return
        async with aclosing(read_response(response, blocking, request.deadline)) as exchange:
            async for item in exchange:
                yield item

    def _request_options(self, client: Any, request: Request) -> JSON:
        import httpx2

        options: JSON = {
            "headers": dict(request.headers),
            "max_retries": 0,
            "follow_redirects": False,  # A redirect would carry the key's header to wherever it points.
        }
        seconds = read_timeout(self.timeout, request)
        if seconds is not None:
            options["timeout"] = httpx_timeout(httpx2, seconds, client)
        return options


def headers_in_variable(variable: str) -> dict[str, str]:
    """Return the headers in an environment variable that holds one `Name: value` on each line."""
    headers = {}
    for line in os.environ.get(variable, "").split("\n"):
        name, colon, value = line.partition(":")
        if colon:
            headers[name.strip()] = value.strip()
    return headers
