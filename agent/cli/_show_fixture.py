"""A fixture's exchanges as a conversation, each showing only what is new."""

from itertools import dropwhile

from toolcall import ProviderError, get_adapter
from toolcall.testing.fixture import Exchange, FixtureError, load
from toolcall.wire import failure

from ._io import BadInput, Line, counted, reply_lines, say, say_lines, wrapped
from ._requests import conversation, tool_names


def show_fixture(path: str) -> None:
    """Print the fixture at `path`."""
    try:
        fixture = load(path)
    except FixtureError as error:
        raise BadInput(str(error)) from error
    say(f"{counted(len(fixture.exchanges), 'exchange')} in {path}")
    if fixture.note:
        say(wrapped(" ".join(fixture.note.split())))
    earlier: list[tuple[list[Line], list[Line]]] = []
    tools: list[str] = []
    for number, exchange in enumerate(fixture.exchanges, 1):
        asked, answered = conversation(exchange.request), _outcome(exchange)
        continued, new = _what_is_new(asked, earlier)
        earlier.append((asked, answered))
        marks = {
            "streamed": exchange.stream,
            f"retry {exchange.retry}": exchange.retry,
            f"after {continued}": continued,
        }
        title = ", ".join([f"{exchange.provider}:{exchange.model}", *(mark for mark, on in marks.items() if on)])
        say("\n" + wrapped(title, f"{number}. "))
        if (offered := tool_names(exchange.request.get("tools") or exchange.request.get("toolConfig"))) != tools:
            say_lines([("tools", ", ".join(tools := offered) or "none")])
        say_lines(new if asked else [("request", str(exchange.request))])
        say_lines(answered)


def _what_is_new(asked: list[Line], earlier: list[tuple[list[Line], list[Line]]]) -> tuple[int, list[Line]]:
    """The number of the exchange that `asked` continues (0 for none), and the lines that it adds."""
    starts = [(len(old), n) for n, (old, _) in enumerate(earlier, 1) if old and old == asked[:-1][: len(old)]]
    if not starts:
        return 0, asked
    length, number = max(starts)
    return number, list(dropwhile(earlier[number - 1][1].__contains__, asked[length:]))


def _outcome(exchange: Exchange) -> list[Line]:
    """The reply as the provider's own parser reads it, or else what went wrong."""
    try:
        if exchange.status is not None and exchange.status >= 300:
            raise failure(exchange.body, exchange.status)
        adapter = get_adapter(exchange.provider)
        reply = adapter.parse(exchange.body) if exchange.events is None else adapter.parse_stream(exchange.events)
    except ProviderError as error:
        cause = f"{exchange.failure.kind}: {exchange.failure.message}" if exchange.failure else f"{error.kind}: {error}"
        return [("stopped", "The caller left before the reply's end.") if exchange.closed_early else ("error", cause)]
    except ValueError:
        return [("reply", f"It cannot be read, as the provider {exchange.provider!r} is not installed.")]
    return reply_lines(reply) or [("assistant", "(nothing)")]
