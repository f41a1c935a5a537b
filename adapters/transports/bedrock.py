"""`boto3`, for Bedrock."""

import os
import socket
from collections.abc import Iterator
from contextlib import closing
from contextvars import ContextVar, copy_context
from functools import partial
from typing import Any

from toolcall._internal.json import JSON, encode, loads, merged, omit
from toolcall.errors import ProviderError
from toolcall.wire import Exchange, Request, Response, Transport
from toolcall.wire.body_limits import ErrorBody, ReplyLimits
from toolcall.wire.http import read_body, safe_headers
from toolcall.wire.sdk_objects import jsonable
from toolcall.wire.timeouts import read_timeout

from .timeouts import connect_timeout

_CREDENTIAL_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_SHORTEST_SECRET = 8
_EVENT_STREAM = "application/vnd.amazon.eventstream"
_READ_BYTES = 64 * 1024

# Carries a request to the hooks on a client that many calls share.
_current_request: ContextVar[Request] = ContextVar("toolcall_bedrock_request")


class BedrockTransport(Transport):
    """Credentials and region come from boto3's usual places. `api_key=` is a Bedrock API key."""

    extra = "bedrock"
    sync_only = True

    def connect(self, blocking: bool) -> Any:
        """Return a `bedrock-runtime` client."""
        import boto3
        from botocore import UNSIGNED
        from botocore.config import Config

        key = self.key()
        session = boto3.Session()
        config = Config(
            retries={"total_max_attempts": 1},
            connect_timeout=connect_timeout(self.timeout),
            read_timeout=self.timeout,
            tcp_keepalive=True,  # Routers drop a connection that is silent for minutes.
            max_pool_connections=100,
            signature_version=UNSIGNED if key else None,
        )
        options = {"region_name": self._region(session), "endpoint_url": self.base_url, "config": config}
        if key:
            # Placeholders, so that boto3 does not go looking for credentials that it will not use.
            options["aws_access_key_id"] = "unused"
            options["aws_secret_access_key"] = "unused"
        options.update(self.client_options)

        client = session.client("bedrock-runtime", **options)
        if "config" not in self.client_options:
            client.meta.events.register("before-sign", partial(_set_read_timeout, self.timeout))
        if key:
            client.meta.events.register("before-send", partial(_add_bearer_token, key))
        return client

    def secrets(self) -> list[str]:
        """Return the key, and AWS's own credentials."""
        candidates: list[object] = [os.environ.get(name) for name in _CREDENTIAL_VARIABLES]
        candidates += self._client_credentials()
        secrets = super().secrets()
        for value in candidates:
            if isinstance(value, str) and len(value) >= _SHORTEST_SECRET:
                secrets.append(value)
        return secrets

    async def send(self, client: Any, request: Request, blocking: bool) -> Exchange:
        """Call `converse` or `converse_stream`."""
        from botocore.exceptions import ClientError

        try:
            answer = _converse(client, request)
        except ClientError as error:
            yield _error_response(error)
            return

        all_headers = answer["ResponseMetadata"]["HTTPHeaders"]
        headers = safe_headers(all_headers)
        if not request.stream:
            body = omit(answer, "ResponseMetadata")
            yield Response(200, headers, jsonable(body))
            return

        with closing(answer["stream"]) as stream:
            content_type = all_headers.get("content-type")
            if not content_type or not content_type.startswith(_EVENT_STREAM):
                yield Response(200, headers, f"a body of type {content_type}")
                return
            raw = stream._raw_stream
            yield Response(200, headers, streamed=True, interrupt=partial(_hang_up, raw))
            for batch in _event_batches(raw, ReplyLimits(request.deadline)):
                yield batch

    def _region(self, session: Any) -> str:
        region = self.client_options.get("region_name") or os.environ.get("AWS_REGION") or session.region_name
        if not region and not self.base_url:
            raise ValueError('Bedrock needs a region. Set AWS_REGION, or pass client_options={"region_name": ...}.')
        return region or "us-east-1"

    def _client_credentials(self) -> list[object]:
        """Return the keys and tokens that the client holds, if there is a client yet."""
        try:
            client = self.existing_client()
            # Through `vars`, since reading a property may renew them over the network.
            fields = vars(client._request_signer._credentials)
        except (AttributeError, KeyError, TypeError):
            return []
        return [value for name, value in fields.items() if name.endswith(("_key", "token"))]


def _converse(client: Any, request: Request) -> Any:
    """Return boto3's answer. An HTTP error is raised as boto3's `ClientError`."""
    from botocore import exceptions

    client.meta.events.register("before-sign", _insert_body, unique_id="toolcall-request")
    endpoint = client._endpoint
    if not isinstance(endpoint.http_session, _LimitedSession):
        endpoint.http_session = _LimitedSession(endpoint.http_session)
    context = copy_context()
    context.run(_current_request.set, request)
    try:
        operation = client.converse_stream if request.stream else client.converse
        return context.run(operation, modelId=request.model)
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


class _LimitedSession:
    """Stands in for a client's HTTP session, which would read a body of any size. boto3 has no hook in between."""

    def __init__(self, session: Any) -> None:
        self._session = session

    def __getattr__(self, name: str) -> Any:
        return getattr(self._session, name)

    def send(self, request: Any) -> Any:
        ours = _current_request.get(None)
        if ours is None:
            return self._session.send(request)
        request.stream_output = True
        response = self._session.send(request)
        if response.status_code >= 300:
            response._content = _read_error(response.raw, ours)
        elif not ours.stream:
            response._content = _read_reply(response.raw, ours)
        return response


def _hang_up(raw: Any) -> None:
    """End a read on another thread. `raw.shutdown()` stops only our reading, and the host could go on writing."""
    if raw.connection is not None:  # Otherwise it is back in the pool, and may be another call's.
        raw._sock_shutdown(socket.SHUT_RDWR)


def _read_error(raw: Any, request: Request) -> bytes:
    body = ErrorBody(request.deadline)
    with closing(raw):
        while not body.has_enough() and (data := raw.read1(_READ_BYTES)):
            body.add(data)
    return bytes(body)


def _read_reply(raw: Any, request: Request) -> bytes:
    limits = ReplyLimits(request.deadline)
    body = bytearray()
    with closing(raw):
        while data := raw.read1(_READ_BYTES):
            limits.count(data)
            body += data
    return bytes(body)


def _insert_body(request: Any, **_: Any) -> None:
    """Put the body in just before it is signed. As arguments, boto3 would walk it twice and refuse new fields."""
    ours = _current_request.get(None)
    if ours is None:
        return
    added_by_user_hooks = loads(request.data or b"{}")
    request.data = encode(merged(ours.body, added_by_user_hooks))
    for name, value in ours.headers.items():
        request.headers[name] = value


def _set_read_timeout(timeout: float | None, request: Any, **_: Any) -> None:
    ours = _current_request.get(None)
    if ours is not None:
        request.context["read_timeout"] = read_timeout(timeout, ours)


def _add_bearer_token(key: str, request: Any, **_: Any) -> None:
    request.headers["Authorization"] = f"Bearer {key}"


def _error_response(error: Any) -> Response:
    metadata = error.response["ResponseMetadata"]
    details = error.response["Error"]
    headers = safe_headers(metadata["HTTPHeaders"])
    body = {"type": details.get("Code"), "message": details.get("Message")}
    return Response(metadata["HTTPStatusCode"], headers, body, cause=error)


def _event_batches(raw: Any, limits: ReplyLimits) -> Iterator[list[JSON]]:
    """Yield the events of each read. boto3's own iterator is slow, and drops the events that it does not know."""
    from botocore.eventstream import EventStreamBuffer

    frames = EventStreamBuffer()
    while data := raw.read1(_READ_BYTES):
        limits.count_size(data)
        frames.add_data(data)
        events = []
        for frame in frames:
            limits.count_events([frame.payload])
            events.append(_event(frame.headers, read_body(frame.payload)))
        yield events


def _event(headers: JSON, payload: Any) -> JSON:
    if headers.get(":message-type") != "event":
        return _error_event(headers, payload)
    if isinstance(payload, dict):
        payload = omit(payload, "p")  # Padding.
    return {headers.get(":event-type", ""): payload}


def _error_event(headers: JSON, payload: Any) -> JSON:
    message = headers.get(":error-message")
    if isinstance(payload, dict):
        message = payload.get("message")
    error_type = headers.get(":exception-type") or headers.get(":error-code")
    return {"error": {"type": error_type, "message": message}}
