"""Looks up a wire's rules and reply format by the wire's name, and applies them."""

from collections.abc import Iterator, Mapping
from http import HTTPStatus
from typing import Any, NamedTuple, Protocol

from toolcall._internal.json import JSON
from toolcall.messages import AIMessage

from . import replies, rules
from .replies.reply import Reply, prepare
from .request import Request
from .rules.common import UNKNOWN_FIELD
from .signatures import check_issuer


class Rules(Protocol):
    """What each wire's module in `rules` defines."""

    def violations(self, request: Request) -> Iterator[str]:
        """Yield each reason for which the provider would refuse `request`."""

    def tool_names(self, body: JSON) -> list[str]:
        """Return the names of the tools that a request offers."""


class ReplyFormat(Protocol):
    """What each wire's module in `replies` defines."""

    OVERFLOW: str

    def call_id(self, key: str, name: str) -> str:
        """Return a call id in the wire's style."""

    def whole(self, reply: Reply) -> JSON:
        """Return the reply as one body."""

    def events(self, reply: Reply) -> Iterator[JSON]:
        """Yield the reply as a stream of events."""

    def ends(self, event: JSON) -> bool:
        """Return whether a client may take `event` for the end of the reply."""

    def error(self, status: int, message: str) -> JSON:
        """Return the body of an HTTP error."""

    def stream_error(self, status: int, message: str) -> JSON:
        """Return the event for an error inside a stream."""


class FakeWire(NamedTuple):
    """The two halves of a fake provider."""

    rules: Rules
    replies: ReplyFormat


_FAKE_WIRES = {
    "openai-chat": FakeWire(rules.openai_chat, replies.openai_chat),
    "openai-responses": FakeWire(rules.openai_responses, replies.openai_responses),
    "anthropic": FakeWire(rules.anthropic, replies.anthropic),
    "mistral": FakeWire(rules.mistral, replies.mistral),
    "cohere": FakeWire(rules.cohere, replies.cohere),
    "gemini": FakeWire(rules.gemini, replies.gemini),
    "bedrock": FakeWire(rules.bedrock, replies.bedrock),
}
WIRES = tuple(_FAKE_WIRES)
_WIRES_WITH_MODEL_IN_URL = ("gemini", "bedrock")


def violations(
    wire: str, body: JSON, model: str = "", *, host: str = "", headers: Mapping[str, str] | None = None
) -> list[str]:
    """Return every reason for which the provider would refuse `body`. The list is empty if it would accept it.

    Args:
        wire: One of `WIRES`.
        body: The request's JSON.
        model: The model's name, if the body does not hold it.
        host: Who serves the wire, if not its own vendor: one of `HOSTS`, `azure` or `vertex`.
        headers: The request's headers, in lower case. Without `anthropic-version`, the current version is assumed.
    """
    fake = _fake_wire(wire)
    issuer = "vertex" if wire == "gemini" and host == "vertex" else wire
    found: list[str] = []
    try:
        request = Request.of(body, model, host, headers)
        if not request.model and wire not in _WIRES_WITH_MODEL_IN_URL:
            found.append("the request: 'model' is required")
        # `extend` keeps what a rule yielded before it tripped over a malformed field.
        found.extend(fake.rules.violations(request))
        found.extend(check_issuer(body, issuer))
    except KeyError as error:
        found.append(f"the request is malformed: the field {error} is missing")
    except (TypeError, AttributeError, ValueError, RecursionError) as error:
        found.append(f"the request is malformed: a field has the wrong type ({error})")
    return list(dict.fromkeys(found))


def render(
    wire: str,
    message: AIMessage | str,
    *,
    stream: bool = False,
    model: str = "",
    request: JSON | None = None,
    host: str = "",
) -> Any:
    """Return `message` as the wire's whole reply, or with `stream` as the list of its events.

    Ids are derived from the message and from the history in `request`, whose tools also decide whether a call goes
    under its alias. Usage is estimated if the message has none.
    """
    fake = _fake_wire(wire)
    asked = Request.of(request or {}, model, host)
    if isinstance(message, str):
        message = AIMessage(message)
    offered = fake.rules.tool_names(asked.body)
    reply = prepare(message, asked, offered, fake.replies.call_id)
    if stream:
        return list(fake.replies.events(reply))
    return fake.replies.whole(reply)


def render_error(wire: str, status: int, message: str = "", *, stream: bool = False) -> JSON:
    """Return the wire's error body, or with `stream` its event for an error inside a stream."""
    reply_format = _fake_wire(wire).replies
    message = message or _status_phrase(status)
    if stream:
        return reply_format.stream_error(status, message)
    return reply_format.error(status, message)


def error_headers(wire: str, status: int) -> dict[str, str]:
    """Return the headers that belong to an error."""
    if wire == "bedrock":
        return {"x-amzn-ErrorType": replies.bedrock.exception_name(status)}
    return {}


def refusal_status(wire: str, found: list[str]) -> int:
    """Return the HTTP status with which the provider reports these violations."""
    has_unknown_field = any(violation.startswith(UNKNOWN_FIELD) for violation in found)
    if has_unknown_field and wire in ("mistral", "cohere"):
        return 422
    return 400


def overflow_message(wire: str) -> str:
    """Return the message of a 400 for a prompt that is too long. `render_error` adds the wire's code to it."""
    return _fake_wire(wire).replies.OVERFLOW


def before_end(wire: str, events: list[JSON]) -> list[JSON]:
    """Return the most of a rendered stream that can arrive without the reply being complete."""
    reply_format = _fake_wire(wire).replies
    is_end = [reply_format.ends(event) for event in events]
    return events[: is_end.index(True)]


def _fake_wire(wire: str) -> FakeWire:
    if wire not in _FAKE_WIRES:
        raise ValueError(f"There is no wire {wire!r}. Use one of: {', '.join(WIRES)}.")
    return _FAKE_WIRES[wire]


def _status_phrase(status: int) -> str:
    try:
        return HTTPStatus(status).phrase
    except ValueError:
        return f"Error {status}"
