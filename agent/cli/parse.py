"""Print a provider's saved reply or stream as the uniform message, in JSON."""

import json
from argparse import ArgumentParser, Namespace
from typing import Any

from toolcall import get_adapter
from toolcall.messages.types import all_calls
from toolcall.wire import Adapter, failure
from toolcall.wire.http import read_body

from ._files import SavedFile, read_file
from ._io import BadInput, as_bad_input
from ._wires import are_separate_replies, is_read_by, provider_that_reads

_FIELDS = (
    "id",
    "text",
    "reasoning",
    "tool_calls",
    "invalid_tool_calls",
    "finish_reason",
    "usage_metadata",
    "content",
    "response_metadata",
)
# Where the wires and their gateways say what went wrong, or why a reply has nothing in it.
_FAILURE_KEYS = frozenset(
    {"error", "errors", "message", "Message", "detail", "code", "status"}
    | {"choices", "candidates", "promptFeedback", "stop_reason", "stopReason"}
)


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the options."""
    parser.add_argument("-p", "--provider", required=True, help="the prefix of whoever replied, such as anthropic")
    parser.add_argument("file", metavar="FILE", nargs="?", default="-", help="JSON or events (default: standard input)")


def run(options: Namespace) -> int:
    """Print the message. A saved failure is raised as the `ProviderError` that it would have been."""
    prefix = options.provider.partition(":")[0]
    with as_bad_input():
        adapter = get_adapter(prefix)

    saved = read_file(options.file)
    if saved.status >= 300:
        raise failure(read_body(saved.text.encode()), saved.status)

    response = _response_in(saved)
    _check_format(response, adapter, saved.name)
    if isinstance(response, list):
        message = adapter.parse_stream(response)
    else:
        message = adapter.parse(response)
    is_reply = message.content or all_calls(message) or "stop_reason" in message.response_metadata
    if not is_reply:
        raise _no_reply(adapter, saved.name)

    fields = {name: getattr(message, name) for name in _FIELDS}
    print(json.dumps(fields, indent=2))  # ASCII, so it is safe for a terminal and still JSON in any code page.
    return 0


def _response_in(saved: SavedFile) -> Any:
    """Return a whole reply's body, or a list of events."""
    values = saved.values()
    if saved.is_event_stream or len(values) > 1:
        return values
    return values[0]


def _check_format(response: Any, adapter: Adapter, name: str) -> None:
    """Raise `BadInput` for what is neither one reply in the adapter's wire nor an error."""
    if is_read_by(adapter, response):
        if isinstance(response, list) and are_separate_replies(adapter, response):
            raise BadInput(f"{name} holds {len(response)} separate replies. Parse one at a time.")
        return

    other = provider_that_reads(response)
    if other:
        raise BadInput(f"{name} is in {other}'s format, not {adapter.provider.name}'s. Use --provider {other}.")
    if not isinstance(response, list) and not _may_be_failure(response):
        raise _no_reply(adapter, name)


def _may_be_failure(body: Any) -> bool:
    return isinstance(body, dict) and not _FAILURE_KEYS.isdisjoint(body)


def _no_reply(adapter: Adapter, name: str) -> BadInput:
    return BadInput(f"{name} holds no reply in {adapter.provider.name}'s format. Is --provider right?")
