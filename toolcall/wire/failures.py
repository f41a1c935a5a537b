"""Every provider's way of reporting a failure, read as one `ProviderError`."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from .._internal.json import dumps
from ..errors import ErrorKind, ProviderError
from ..messages.types import printable

_OVERFLOW = (
    r"context.length.exceeded|exceeds? the (available )?context|context (window|limit)|prompt.(is.)?too.long"
    r"|max(imum)? (context|prompt) length|reduce the length of the messages|while limit is|input token count"
    r"|too.many.(prompt.)?tokens(?!: max.tokens)|input is too long|input tokens exceeded|exceed_context_size"
)
_BAD_KEY = r"api.?key.(is.)?(not.valid|invalid|expired)|(invalid|incorrect).(x-)?api.?key"
_BAD_CALL = r"tool_use_failed|invalid.tool.generation|no.valid.(response|tool.call)|hallucinated"
_OUT_OF_CREDIT = r"insufficient.(quota|balance|credits)|credit balance"
_BY_STATUS: dict[int, ErrorKind] = {401: "authentication", 403: "authentication", 404: "not_found", 429: "rate_limit"}
_BY_STATUS |= {408: "connection", 409: "server", 424: "server", 498: "server"}
# An error inside a 200 has no status of its own, only words.
_BY_WORDS: tuple[tuple[str, ErrorKind], ...] = (
    (r"rate.?limit|resource_exhausted|throttl|insufficient_quota|too many requests", "rate_limit"),
    (r"authentication|permission|unauthenticated|unauthorized|access.?denied", "authentication"),
    (r"not_found", "not_found"),
    (r"invalid_(request|argument|prompt|image)|bad.?request|validation|request_too_large|billing", "bad_request"),
)


def failure(body: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> ProviderError:
    """The error that a provider reported in `body`: an error reply, or an error event inside a 200."""
    if isinstance(body, list) and body:
        body = body[0]
    detail = body.get("error") or body if isinstance(body, dict) else body
    fields = detail if isinstance(detail, dict) else {}
    message = fields.get("message") or fields.get("detail") or detail or "The reply was empty."
    message = " ".join((message if isinstance(message, str) else dumps(message)).split())
    codes = [str(fields[key]) for key in ("type", "code", "status", "status_code", "error_type") if fields.get(key)]
    with suppress(KeyError, TypeError):
        message += f" ({fields['metadata']['raw']})"  # OpenRouter keeps the upstream's words here.
    words = " ".join([*codes, message[:4000]]).lower()
    stated = status if status >= 300 else next((int(code) for code in codes if re.fullmatch(r"[45]\d\d", code)), None)
    kind = _kind(stated, words)
    if 300 <= status < 400:
        message = "The host redirected the request. Redirects are not followed, so set base_url to the final address."
    return ProviderError(
        printable(message[:1000]) + (f" (HTTP {status})" if status != 200 else ""),
        kind,
        status=status,
        retryable=False if re.search(_OUT_OF_CREDIT, words) else None,
        retry_after=_retry_after(headers or {}, fields),
    )


def _kind(status: int | None, words: str) -> ErrorKind:
    kind: ErrorKind
    if status is None:
        kind = next((kind for pattern, kind in _BY_WORDS if re.search(pattern, words)), "server")
    else:
        kind = _BY_STATUS.get(status, "server" if status >= 500 else "bad_request")
    if kind in ("bad_request", "server"):
        if re.search(_BAD_CALL, words):
            return "malformed_tool_call"
        if re.search(_OVERFLOW, words):
            return "context_overflow"
    if kind == "bad_request" and re.search(_BAD_KEY, words):
        return "authentication"
    return kind


def _retry_after(headers: Mapping[str, str], fields: Mapping[str, Any]) -> float | None:
    details = fields.get("details")
    delays = [str(d.get("retryDelay", "")) for d in details if isinstance(d, dict)] if isinstance(details, list) else []
    asked = [(headers.get("retry-after-ms", ""), 1000), (headers.get("retry-after", ""), 1), *((d, 1) for d in delays)]
    for text, per_second in asked:
        if re.fullmatch(r"\d+(\.\d+)?s?", text.strip()):
            return float(text.strip().removesuffix("s")) / per_second
        if text:
            from email.utils import parsedate_to_datetime

            with suppress(ValueError):
                return max(0.0, parsedate_to_datetime(text).timestamp() - time.time())
    return None
