"""`boto3`, for Bedrock."""

import base64
import os
from contextlib import closing
from contextvars import ContextVar, copy_context
from typing import Any

from toolcall._json import JSON, MAX_REPLY_BYTES, encode, omit
from toolcall.errors import ProviderError
from toolcall.wire import Exchange, Request, Response, Transport
from toolcall.wire.adapter import jsonable
from toolcall.wire.transport import safe_headers

_headers: ContextVar[JSON] = ContextVar("toolcall_bedrock_headers")
_TOO_LARGE = f"The reply is larger than {MAX_REPLY_BYTES >> 20} MiB."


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
        return super().secrets() + [value for name in names if len(value := os.environ.get(name, "")) >= 8]

    async def send(self, client: Any, request: Request, blocking: bool) -> Exchange:
        """Call `converse` or `converse_stream`."""
        from botocore import exceptions

        client.meta.events.register("before-sign", _add_headers, unique_id="toolcall-headers")
        context = copy_context()
        context.run(_headers.set, dict(request.headers))
        try:
            call = client.converse_stream if request.stream else client.converse
            answer = context.run(call, modelId=request.model, **_with_bytes(request.body))
        except exceptions.ClientError as error:
            meta, detail = error.response["ResponseMetadata"], error.response["Error"]
            body = {"type": detail.get("Code"), "message": detail.get("Message")}
            yield Response(meta["HTTPStatusCode"], safe_headers(meta["HTTPHeaders"]), body, cause=error)
            return
        except exceptions.ParamValidationError as error:
            raise ProviderError(str(error), "bad_request") from error
        except (exceptions.NoCredentialsError, exceptions.PartialCredentialsError, exceptions.SSOError) as error:
            advice = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, AWS_PROFILE, or AWS_BEARER_TOKEN_BEDROCK."
            raise ProviderError(f"{error}. {advice}", "authentication") from error
        except (AttributeError, TypeError) as error:  # How boto3 fails on JSON of another shape.
            raise ProviderError(f"The reply is not in this provider's format ({error!r}).") from error
        headers = answer["ResponseMetadata"]["HTTPHeaders"]
        if int(headers.get("content-length", 0)) > MAX_REPLY_BYTES:
            raise ProviderError(_TOO_LARGE, "server", retryable=False)
        if not request.stream:
            yield Response(200, safe_headers(headers), jsonable(omit(answer, "ResponseMetadata")))
            return
        with closing(answer["stream"]) as events:
            if not headers.get("content-type", "").startswith("application/vnd.amazon.eventstream"):
                yield Response(200, safe_headers(headers), f"a body of type {headers.get('content-type')}")
                return
            yield Response(200, safe_headers(headers), streamed=True)
            size = 0
            try:
                for event in map(jsonable, events):
                    if (size := size + len(encode(event))) > MAX_REPLY_BYTES:
                        raise ProviderError(_TOO_LARGE, "server", retryable=False)
                    yield [event]
            except exceptions.EventStreamError as error:
                yield [
                    {
                        "error": {
                            "type": error.response["Error"].get("Code"),
                            "message": error.response["Error"].get("Message"),
                        }
                    }
                ]


def _add_headers(request: Any, **_: Any) -> None:
    for name, value in _headers.get({}).items():
        request.headers[name] = value


def _with_bytes(body: JSON) -> JSON:
    """boto3 wants binary fields as bytes, and encodes them itself."""

    def block(fields: JSON) -> JSON:
        ((kind, value),) = fields.items()
        if kind in ("image", "document") and "bytes" in value["source"]:
            value = {**value, "source": {"bytes": base64.b64decode(value["source"]["bytes"])}}
        elif kind == "reasoningContent" and "redactedContent" in value:
            value = {"redactedContent": base64.b64decode(value["redactedContent"])}
        elif kind == "toolResult":
            value = {**value, "content": [block(part) for part in value.get("content", ())]}
        return {kind: value}

    return {**body, "messages": [{**m, "content": [block(b) for b in m["content"]]} for m in body["messages"]]}
