"""A fixture's exchanges as a conversation, each showing only what is new."""

from itertools import dropwhile
from typing import NamedTuple

from toolcall import AIMessage, ProviderError, get_adapter
from toolcall.testing.fixture import Exchange, FixtureError, load
from toolcall.wire import failure

from ._io import BadInput, Line, counted, reply_lines, say, say_lines, wrapped
from ._requests import conversation, offered_tools


class _Turn(NamedTuple):
    """An exchange as lines of text. The first has the number 1."""

    number: int
    request: list[Line]
    response: list[Line]


def show_fixture(path: str) -> None:
    """Print the fixture at `path`."""
    try:
        fixture = load(path)
    except FixtureError as error:
        raise BadInput(str(error)) from error

    say(f"{counted(len(fixture.exchanges), 'exchange')} in {path}")
    if fixture.note:
        say(wrapped(" ".join(fixture.note.split())))

    earlier_turns: list[_Turn] = []
    last_tools: list[str] = []
    for number, exchange in enumerate(fixture.exchanges, 1):
        turn = _Turn(number, conversation(exchange.request), _response_lines(exchange))
        previous = _continued_turn(turn, earlier_turns)
        earlier_turns.append(turn)

        say()
        say(wrapped(_title(exchange, previous), f"{number}. "))
        tools = offered_tools(exchange.request)
        if tools != last_tools:
            say_lines([("tools", ", ".join(tools) or "none")])
            last_tools = tools
        if turn.request:
            say_lines(_new_lines(turn, previous))
        else:
            say_lines([("request", str(exchange.request))])
        say_lines(turn.response)


def _title(exchange: Exchange, previous: _Turn | None) -> str:
    parts = [f"{exchange.provider}:{exchange.model}"]
    if exchange.stream:
        parts.append("streamed")
    if exchange.retry:
        parts.append(f"retry {exchange.retry}")
    if previous is not None:
        parts.append(f"after {previous.number}")
    return ", ".join(parts)


def _continued_turn(turn: _Turn, earlier_turns: list[_Turn]) -> _Turn | None:
    """Return the earlier turn whose request this one extends: the longest, and then the latest."""
    candidates = [earlier for earlier in earlier_turns if _extends(turn.request, earlier.request)]
    return max(candidates, key=lambda earlier: (len(earlier.request), earlier.number), default=None)


def _extends(lines: list[Line], start: list[Line]) -> bool:
    return 0 < len(start) < len(lines) and lines[: len(start)] == start


def _new_lines(turn: _Turn, previous: _Turn | None) -> list[Line]:
    """Return the request's lines, without those that were printed with the turn that it continues."""
    if previous is None:
        return turn.request
    added = turn.request[len(previous.request) :]
    return list(dropwhile(lambda line: line in previous.response, added))


def _response_lines(exchange: Exchange) -> list[Line]:
    """Return the reply as the provider's own parser reads it, or else what went wrong."""
    try:
        reply = _parse_reply(exchange)
    except ProviderError as error:
        if exchange.closed_early:
            return [("stopped", "The caller left before the reply's end.")]
        if exchange.failure:
            return [("error", f"{exchange.failure.kind}: {exchange.failure.message}")]
        return [("error", f"{error.kind}: {error}")]
    except ValueError:
        return [("reply", f"It cannot be read, as the provider {exchange.provider!r} is not installed.")]
    return reply_lines(reply) or [("assistant", "(nothing)")]


def _parse_reply(exchange: Exchange) -> AIMessage:
    if exchange.status is not None and exchange.status >= 300:
        raise failure(exchange.body, exchange.status)
    adapter = get_adapter(exchange.provider)
    if exchange.events is None:
        return adapter.parse(exchange.body)
    return adapter.parse_stream(exchange.events)
