"""Every provider's way of reporting a failure, read as one `ProviderError`."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from .._internal.json import JSON, dumps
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
_BY_STATUS: dict[int, ErrorKind] = {
    401: "authentication",
    403: "authentication",
    404: "not_found",
    408: "connection",
    409: "server",
    424: "server",
    429: "rate_limit",
    498: "server",
}
# An error inside a 200 has no status of its own, only words.
_BY_WORDS: tuple[tuple[str, ErrorKind], ...] = (
    (r"rate.?limit|resource_exhausted|throttl|insufficient_quota|too many requests", "rate_limit"),
    (r"authentication|permission|unauthenticated|unauthorized|access.?denied", "authentication"),
    (r"not_found", "not_found"),
    (r"invalid_(request|argument|prompt|image)|bad.?request|validation|request_too_large|billing", "bad_request"),
)
_CODE_FIELDS = ("type", "code", "status", "status_code", "error_type")
_REDIRECTED = "The host redirected the request. Redirects are not followed, so set base_url to the final address."


def failure(body: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> ProviderError:
    """Return the error that a provider reported in `body`: an error reply, or an error event inside a 200."""
    detail = _detail(body)
    fields = detail if isinstance(detail, dict) else {}
    message = _message(detail, fields)
    codes = [str(fields[key]) for key in _CODE_FIELDS if fields.get(key)]
    words = " ".join([*codes, message[:4000]]).lower()
    kind = _kind(_stated_status(status, codes), words)

    if 300 <= status < 400:
        message = _REDIRECTED
    message = printable(message[:1000])
    if status != 200:
        message += f" (HTTP {status})"
    retryable = False if re.search(_OUT_OF_CREDIT, words) else None
    retry_after = _retry_after(headers or {}, fields)
    return ProviderError(message, kind, status=status, retryable=retryable, retry_after=retry_after)


def _detail(body: object) -> object:
    """Unwrap the error from the list and the `error` key that may hold it."""
    if isinstance(body, list) and body:
        body = body[0]
    if isinstance(body, dict):
        return body.get("error") or body
    return body


def _message(detail: object, fields: JSON) -> str:
    """Return the provider's explanation, on one line."""
    explanation = fields.get("message") or fields.get("detail") or detail or "The reply was empty."
    text = explanation if isinstance(explanation, str) else dumps(explanation)
    message = " ".join(text.split())
    with suppress(KeyError, TypeError):
        message += f" ({fields['metadata']['raw']})"  # OpenRouter keeps the upstream's words here.
    return message


def _stated_status(status: int, codes: list[str]) -> int | None:
    """Return the HTTP status of an error reply, or the status that an error inside a 200 names."""
    if status >= 300:
        return status
    for code in codes:
        if re.fullmatch(r"[45]\d\d", code):
            return int(code)
    return None


def _kind(status: int | None, words: str) -> ErrorKind:
    kind = _broad_kind(status, words)
    if kind in ("bad_request", "server"):
        if re.search(_BAD_CALL, words):
            return "malformed_tool_call"
        if re.search(_OVERFLOW, words):
            return "context_overflow"
    if kind == "bad_request" and re.search(_BAD_KEY, words):
        return "authentication"
    return kind


def _broad_kind(status: int | None, words: str) -> ErrorKind:
    if status is None:
        for pattern, kind in _BY_WORDS:
            if re.search(pattern, words):
                return kind
        return "server"
    if status in _BY_STATUS:
        return _BY_STATUS[status]
    return "server" if status >= 500 else "bad_request"


def _retry_after(headers: Mapping[str, str], fields: JSON) -> float | None:
    """Return how many seconds the provider asked us to wait, if it said."""
    for text, units_per_second in _requested_delays(headers, fields):
        amount = text.strip()
        if re.fullmatch(r"\d+(\.\d+)?s?", amount):
            return float(amount.removesuffix("s")) / units_per_second
        if text:
            with suppress(ValueError):
                return _seconds_until(text)
    return None


def _requested_delays(headers: Mapping[str, str], fields: JSON) -> Iterator[tuple[str, int]]:
    """Yield the text of each place that may hold a delay, with how many of its units make a second."""
    yield headers.get("retry-after-ms", ""), 1000
    yield headers.get("retry-after", ""), 1
    details = fields.get("details")
    if isinstance(details, list):
        for detail in details:
            if isinstance(detail, dict):
                yield str(detail.get("retryDelay", "")), 1


def _seconds_until(http_date: str) -> float:
    from email.utils import parsedate_to_datetime  # Slow to import, and seldom needed.

    moment = parsedate_to_datetime(http_date)
    return max(0.0, moment.timestamp() - time.time())
