"""How long a request may wait, and whether one that waited in vain is worth sending again.

A reply that is not streamed is silent until it is whole. The provider may go on writing it, and charge for it, after we
have stopped waiting.
"""

from collections.abc import Iterator

from .exchange import Request

# As in OpenAI's and Anthropic's SDKs.
CONNECT_TIMEOUT = 5.0
# The slowest pace that Anthropic's SDK allows for: 128,000 tokens in an hour.
_SECONDS_PER_TOKEN = 3600 / 128_000
_ASSUMED_MAX_TOKENS = 128_000
# A connection that lasted this long without an answer was most likely waiting for a long reply.
LONG_WAIT = 300.0
# What a server or a gateway before it answers when it stops waiting. The last is Cloudflare's.
_GAVE_UP_STATUSES = (408, 502, 504, 524)
# Our own mark on such an answer that came after a long wait.
GAVE_UP_HEADER = "x-toolcall-long-wait"
# So that the deadline, and not a read that was shortened for it, is what ends a call.
_DEADLINE_MARGIN = 1.0
NOT_ASKED_AGAIN = "The provider may still charge for the reply, so it is not asked again."


class _Default(float):
    """A number of seconds that the user did not choose."""


DEFAULT_TIMEOUT: float = _Default(600)


def read_timeout(timeout: float | None, request: Request) -> float | None:
    """Return the seconds of silence to allow. No read outlasts the deadline of `request` for long."""
    allowed = _fitted_to_reply(timeout, request)
    if request.deadline is None:
        return allowed
    until_deadline = request.deadline.remaining() + _DEADLINE_MARGIN
    if allowed is None:
        return until_deadline
    return min(allowed, until_deadline)


def _fitted_to_reply(timeout: float | None, request: Request) -> float | None:
    """Return `timeout`. The default grows to fit the longest reply that `request` permits."""
    if request.stream or not isinstance(timeout, _Default):
        return timeout
    max_tokens = request.max_tokens or _ASSUMED_MAX_TOKENS
    return max(float(timeout), max_tokens * _SECONDS_PER_TOKEN)


def abandoned_a_long_reply(request: Request, error: BaseException, waited: float) -> bool:
    """Return whether the network error that ended `request` after `waited` seconds left a long reply unread."""
    if request.stream:
        return False
    if waited >= LONG_WAIT:
        return True
    longest_reply = (request.max_tokens or 0) * _SECONDS_PER_TOKEN
    return longest_reply > DEFAULT_TIMEOUT and _is_read_timeout(error)


def gave_up_on_a_long_reply(request: Request, status: int, waited: float) -> bool:
    """Return whether the `status` that came after `waited` seconds says that a long reply was left unread."""
    return not request.stream and status in _GAVE_UP_STATUSES and waited >= LONG_WAIT


def _is_read_timeout(error: BaseException) -> bool:
    # By name, since each HTTP library has a class of its own.
    return any(type(cause).__name__.startswith("ReadTimeout") for cause in _causes(error))


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__
