"""Every provider's way of reporting a failure, read as one `ProviderError`."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from .._internal.json import JSON, dumps
from ..errors import ErrorKind, ProviderError
from ..messages.types import printable
from . import error_codes
from .exchange import Response
from .timeouts import GAVE_UP_HEADER, NOT_ASKED_AGAIN

# The most specific first.
_CODE_FIELDS = ("code", "status_code", "status", "error_type", "type")
_REFUSAL_CODES = ("unsupported_parameter", "unknown_parameter", "unsupported_value")
# An error inside a 200 may be as long as any reply. No more of a text than this is looked at.
_LONGEST_TEXT = 16_000
_REDIRECTED = "The host redirected the request. Redirects are not followed, so set base_url to the final address."


def failure(body: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> ProviderError:
    """Return the error that a provider reported in `body`: an error reply, or an error event inside a 200."""
    detail = _detail(body)
    fields = detail if isinstance(detail, dict) else {}
    message = _message(detail, fields)
    codes = [str(fields[key])[:_LONGEST_TEXT].lower() for key in _CODE_FIELDS if fields.get(key)]
    detailed_codes = " ".join(_detailed_codes(fields))[:_LONGEST_TEXT]
    words = " ".join(filter(None, [*codes, detailed_codes, message[:4000]])).lower()
    stated_status = _stated_status(status, codes)
    kind = _kind(stated_status, words)

    if 300 <= status < 400:
        message = _REDIRECTED
    message = printable(message[:1000])
    if status != 200:
        message += f" (HTTP {status})"
    retryable = should_retry(headers or {})
    if retryable is None and _is_permanent(stated_status, words):
        retryable = False
    if GAVE_UP_HEADER in (headers or {}):
        message += f". {NOT_ASKED_AGAIN} Stream it."
        retryable = False
    retry_after = _retry_after(headers or {}, fields)
    return ProviderError(message, kind, status=status, retryable=retryable, retry_after=retry_after)


def raise_for_status(response: Response) -> None:
    """Raise the error in `response`, if its status is not a success."""
    if response.status >= 300:
        raise failure(response.body, response.status, response.headers) from response.cause


def should_retry(headers: Mapping[str, str]) -> bool | None:
    """Return whether the provider says that a failed request is worth sending again, or `None` if it does not say."""
    answer = headers.get("x-should-retry", "").lower()
    return {"true": True, "false": False}.get(answer)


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
    message = " ".join(text[:_LONGEST_TEXT].split())
    with suppress(KeyError, TypeError):
        message += f" ({fields['metadata']['raw']})"  # OpenRouter keeps the upstream's words here.
    return message + _refused_field(fields, message)


def _refused_field(fields: JSON, message: str) -> str:
    """Return the field that `code` and `param` say is refused, in words, unless the message has said so already."""
    code, param = str(fields.get("code")), fields.get("param")
    if code not in _REFUSAL_CODES or not isinstance(param, str):
        return ""
    saying = code.replace("_", " ")
    if saying in message.lower():
        return ""
    return f" ({saying}: {param})"


def _detailed_codes(fields: JSON) -> Iterator[str]:
    """Yield the codes in `details`: Anthropic's `error_code`, and the ids of the quotas that Google names."""
    match fields.get("details"):
        case {"error_code": str(code)}:
            yield code
        case list(details):
            for detail in details:
                yield from _quota_ids(detail)


def _quota_ids(detail: object) -> list[str]:
    match detail:
        case {"violations": list(violations)}:
            return [str(violation.get("quotaId")) for violation in violations if isinstance(violation, dict)]
    return []


def _stated_status(status: int, codes: list[str]) -> int | None:
    """Return the HTTP status of an error reply, or the status that an error inside a 200 names or stands for."""
    if status >= 300:
        return status
    for code in codes:
        if re.fullmatch(r"[45]\d\d", code):
            return int(code)
    for code in codes:
        if code in error_codes.STATUS_BY_CODE:
            return error_codes.STATUS_BY_CODE[code]
    return None


def _kind(status: int | None, words: str) -> ErrorKind:
    kind = _broad_kind(status, words)
    if kind in ("bad_request", "server"):
        if re.search(error_codes.BAD_CALL, words):
            return "malformed_tool_call"
        if _is_overflow(words):
            return "context_overflow"
    if kind == "bad_request" and re.search(error_codes.BAD_KEY, words):
        return "authentication"
    return kind


def _broad_kind(status: int | None, words: str) -> ErrorKind:
    if status is None:
        for pattern, kind in error_codes.KIND_BY_WORDS:
            if re.search(pattern, words):
                return kind
        return "server"
    if status in error_codes.KIND_BY_STATUS:
        return error_codes.KIND_BY_STATUS[status]
    lacks_capacity = status == 498 and "capacity" in words  # Groq's. From Cohere, a 498 is an invalid token.
    return "server" if status >= 500 or lacks_capacity else "bad_request"


def _is_overflow(words: str) -> bool:
    if _matches_any(error_codes.OVERFLOWS, words):
        return True
    if re.search(error_codes.OTHER_LIMIT, words):
        return False
    if re.search(error_codes.REPLY_LIMIT, words) and not re.search(error_codes.INPUT, words):
        return False
    return bool(re.search(error_codes.OVER, words) and re.search(error_codes.INPUT_LIMIT, words))


def _is_permanent(status: int | None, words: str) -> bool:
    return status in error_codes.PERMANENT_STATUSES or _matches_any(error_codes.PERMANENT_LIMITS, words)


def _matches_any(patterns: tuple[str, ...], words: str) -> bool:
    return any(re.search(pattern, words) for pattern in patterns)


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
