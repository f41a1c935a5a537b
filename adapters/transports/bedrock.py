"""`boto3`, for Bedrock."""

import os
from collections.abc import Iterator
from contextlib import closing, suppress
from contextvars import ContextVar, copy_context
from typing import Any

from toolcall._internal.json import JSON, MAX_REPLY_BYTES, encode, loads, merged, omit
from toolcall.errors import ProviderError
from toolcall.wire import Exchange, Request, Response, Transport
from toolcall.wire.adapter import jsonable
from toolcall.wire.http import read_body, safe_headers, too_large

_sending: ContextVar[Request] = ContextVar("toolcall_bedrock_request")


class BedrockTransport(Transport):
    """Credentials and region come from boto3's usual places. `api_key=` is a Bedrock API key."""

    extra = "bedrock"
    sync_only = True

    def connect(self, blocking: bool) -> Any:
        """A `bedrock-runtime` client."""
        import boto3
        from botocore import UNSIGNED
        from botocore.config import Config

        key, session = self.key(), boto3.Session()
        region = self.client_options.get("region_name") or os.environ.get("AWS_REGION") or session.region_name
        if not region and not self.base_url:
            raise ValueError('Bedrock needs a region. Set AWS_REGION, or pass client_options={"region_name": ...}.')
        config = Config(
            retries={"total_max_attempts": 1},
            connect_timeout=self.timeout,
            read_timeout=self.timeout,
            max_pool_connections=100,
            signature_version=UNSIGNED if key else None,
        )
        options = {"region_name": region or "us-east-1", "endpoint_url": self.base_url, "config": config}
        if key:  # Placeholders, so that boto3 does not go looking for credentials that it will not use.
            options |= {"aws_access_key_id": "unused", "aws_secret_access_key": "unused"}
        client = session.client("bedrock-runtime", **{**options, **self.client_options})
        if key:
            client.meta.events.register(
                "before-send", lambda request, **_: request.headers.update(Authorization=f"Bearer {key}")
            )
        return client

    def secrets(self) -> list[str]:
        """The key, and AWS's own credentials."""
        names = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
        found = [os.environ.get(name) for name in names]
        with suppress(AttributeError, KeyError, TypeError):
            # Through `vars`, since reading a property may renew them over the network.
            held = vars((self._given_client or self._clients[None][0])._request_signer._credentials)
            found += [value for name, value in held.items() if name.endswith(("_key", "token"))]
        return super().secrets() + [value for value in found if isinstance(value, str) and len(value) >= 8]

    async def send(self, client: Any, request: Request, blocking: bool) -> Exchange:
        """Call `converse` or `converse_stream`."""
        from botocore import exceptions

        client.meta.events.register("before-sign", _fill_in, unique_id="toolcall-request")
        context = copy_context()
        context.run(_sending.set, request)
        try:
            call = client.converse_stream if request.stream else client.converse
            answer = context.run(call, modelId=request.model)
        except exceptions.ClientError as error:
            meta = error.response["ResponseMetadata"]
            yield Response(meta["HTTPStatusCode"], safe_headers(meta["HTTPHeaders"]), _reported(error), cause=error)
            return
        except exceptions.ParamValidationError as error:
            raise ProviderError(str(error), "bad_request") from error
        except (
            exceptions.NoCredentialsError,
            exceptions.PartialCredentialsError,
            exceptions.CredentialRetrievalError,
            exceptions.TokenRetrievalError,
            exceptions.SSOError,
        ) as error:
            advice = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, AWS_PROFILE, or AWS_BEARER_TOKEN_BEDROCK."
            raise ProviderError(f"{error}. {advice}", "authentication") from error
        except (AttributeError, TypeError, UnicodeDecodeError) as error:  # How boto3 fails on another format.
            raise ProviderError(f"The reply is not in this provider's format ({error!r}).") from error
        headers = answer["ResponseMetadata"]["HTTPHeaders"]
        if int(headers.get("content-length", 0)) > MAX_REPLY_BYTES:
            raise too_large()
        if not request.stream:
            yield Response(200, safe_headers(headers), jsonable(omit(answer, "ResponseMetadata")))
            return
        with closing(answer["stream"]) as events:
            if not headers.get("content-type", "").startswith("application/vnd.amazon.eventstream"):
                yield Response(200, safe_headers(headers), f"a body of type {headers.get('content-type')}")
                return
            yield Response(200, safe_headers(headers), streamed=True, interrupt=lambda: events._raw_stream.shutdown())
            for batch in _event_batches(events._raw_stream):
                yield batch


def _event_batches(raw: Any) -> Iterator[list[JSON]]:
    """The events of each read. boto3's own iterator gives one at a time, slowly, and drops what it does not know."""
    from botocore.eventstream import EventStreamBuffer

    frames, size = EventStreamBuffer(), 0
    while data := raw.read1(1 << 16):
        if (size := size + len(data)) > MAX_REPLY_BYTES:
            raise too_large()
        frames.add_data(data)
        yield [_event(frame.headers, read_body(frame.payload)) for frame in frames]


def _event(headers: JSON, payload: Any) -> JSON:
    if headers.get(":message-type") == "event":
        # "p" is padding.
        return {headers.get(":event-type", ""): omit(payload, "p") if isinstance(payload, dict) else payload}
    message = payload.get("message") if isinstance(payload, dict) else headers.get(":error-message")
    return {"error": {"type": headers.get(":exception-type") or headers.get(":error-code"), "message": message}}


def _reported(error: Any) -> JSON:
    return {"type": error.response["Error"].get("Code"), "message": error.response["Error"].get("Message")}


def _fill_in(request: Any, **_: Any) -> None:
    """Put the body in just before it is signed. As arguments, boto3 would walk it twice and refuse new fields."""
    if ours := _sending.get(None):
        request.data = encode(merged(ours.body, loads(request.data or b"{}")))  # With what a user's hooks added.
        for name, value in ours.headers.items():
            request.headers[name] = value
