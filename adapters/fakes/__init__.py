"""The provider's side of each wire: what it refuses, and how it writes a reply. Pure functions, with no I/O.

Nothing here uses the request builders or the parsers, so that each side can judge the other. The rules come from
vendors' SDKs, documentation and users' reports, not from trials against the live services.
"""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from toolcall._internal.json import JSON
from toolcall.messages import AIMessage

from . import anthropic, bedrock, cohere, gemini, mistral, openai_chat, openai_responses
from ._http import HOSTS, content_type, frames, route
from ._reply import prepare
from ._rules import UNKNOWN_FIELD, Request
from ._signatures import foreign

__all__ = [
    "HOSTS",
    "WIRES",
    "before_end",
    "content_type",
    "error_headers",
    "frames",
    "overflow_message",
    "refusal_status",
    "render",
    "render_error",
    "route",
    "violations",
]

_MODULES = {
    "openai-chat": openai_chat,
    "openai-responses": openai_responses,
    "anthropic": anthropic,
    "mistral": mistral,
    "cohere": cohere,
    "gemini": gemini,
    "bedrock": bedrock,
}
WIRES = tuple(_MODULES)


def violations(
    wire: str, body: JSON, model: str = "", *, host: str = "", headers: Mapping[str, str] | None = None
) -> list[str]:
    """Every reason for which the provider would refuse `body`; empty if it would accept it.

    Args:
        wire: One of `WIRES`.
        body: The request's JSON.
        model: The model's name, if the body does not hold it.
        host: Who serves the wire, if not its own vendor: one of `HOSTS`, `azure` or `vertex`.
        headers: The request's headers, in lower case. Without `anthropic-version`, the current version is assumed.
    """
    module, found = _module(wire), []
    try:
        request = _request(body, model, host, headers)
        if not request.model and wire not in ("gemini", "bedrock"):
            found.append("the request: 'model' is required")
        for violation in module.violations(request):
            found.append(violation)
        found += foreign(body, host if (wire, host) == ("gemini", "vertex") else wire)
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
    """`message` as the wire's whole reply, or with `stream` as the list of its events.

    Ids are derived from the message and from the history in `request`, whose tools also decide whether a call goes
    under its alias. Usage is estimated if the message has none.
    """
    module, asked = _module(wire), _request(request or {}, model, host, None)
    message = AIMessage(message) if isinstance(message, str) else message
    reply = prepare(message, asked, module.tool_names(asked.body), module.call_id)
    return list(module.events(reply)) if stream else module.whole(reply)


def render_error(wire: str, status: int, message: str = "", *, stream: bool = False) -> JSON:
    """The wire's error body, or with `stream` its event for an error inside a stream."""
    message = message or next((known.phrase for known in HTTPStatus if known == status), f"Error {status}")
    body: JSON = (_module(wire).stream_error if stream else _module(wire).error)(status, message)
    return body


def error_headers(wire: str, status: int) -> dict[str, str]:
    """The headers that belong to an error."""
    return {"x-amzn-ErrorType": bedrock.exception_name(status)} if wire == "bedrock" else {}


def refusal_status(wire: str, found: list[str]) -> int:
    """The HTTP status with which the provider reports these violations."""
    unknown = any(violation.startswith(UNKNOWN_FIELD) for violation in found)
    return 422 if unknown and wire in ("mistral", "cohere") else 400


def overflow_message(wire: str) -> str:
    """The message of a 400 for a prompt that is too long. `render_error` adds the wire's code to it."""
    return str(_module(wire).OVERFLOW)


def before_end(wire: str, events: list[JSON]) -> list[JSON]:
    """The most of a rendered stream that can arrive without the reply being complete."""
    return events[: [_module(wire).ends(event) for event in events].index(True)]


def _module(wire: str) -> Any:
    if wire not in _MODULES:
        raise ValueError(f"There is no wire {wire!r}. Use one of: {', '.join(WIRES)}.")
    return _MODULES[wire]


def _request(body: JSON, model: str, host: str, headers: Mapping[str, str] | None) -> Request:
    return Request(body, model or body.get("model") or body.get("modelId") or "", host, headers or {})
