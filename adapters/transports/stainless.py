"""What the `openai` and `anthropic` SDKs, which come from one generator, have in common."""

import os
from contextlib import aclosing
from typing import Any

from toolcall._internal.concurrency import resolve
from toolcall._internal.json import JSON, encode, sendable
from toolcall.wire import Exchange, Request, Transport
from toolcall.wire.http import read_response, refused


class StainlessTransport(Transport):
    """Posts through the SDK's `post`, which keeps its auth and connections but none of its typed models."""

    def options_without(self, omit: Any, key: str, variable: str, *names: str) -> JSON:
        """`client_options` that keep the headers in `names`, and those that `variable` lists, from being sent."""
        listed = [line.partition(":")[0].strip() for line in os.environ.get(variable, "").split("\n")]
        headers = {name: omit for name in (*names, *listed) if name.lower() not in ("", "authorization")}
        headers |= {"Authorization": f"Bearer {key}", **self.client_options.get("default_headers", {})}
        return {**self.client_options, "default_headers": headers}

    async def send(self, client: Any, request: Request, blocking: bool) -> Exchange:
        """Send `request`, and read the raw response."""
        import httpx2

        # A redirect would carry the key's header to wherever it points.
        options = {"headers": dict(request.headers), "max_retries": 0, "follow_redirects": False}
        # A user's Azure, Vertex or Bedrock client reads the body to make the path, so it needs the dict.
        body = {"body": sendable(request.body)} if self._given_client else {"content": encode(request.body)}
        # The SDK is quicker to read a whole URL than to join a path to its own.
        url = request.path if self._given_client else f"{str(client.base_url).rstrip('/')}/{request.path.lstrip('/')}"
        if self.timeout is not None:
            options["timeout"] = self.timeout
        try:
            response = await resolve(client.post(url, cast_to=httpx2.Response, stream=True, options=options, **body))
        except Exception as error:
            if not isinstance(getattr(error, "response", None), httpx2.Response):
                raise
            yield refused(error.response, error)  # type: ignore[attr-defined]
            return
        async with aclosing(read_response(response, blocking)) as exchange:
            async for item in exchange:
                yield item
