"""Print a provider's saved reply or stream as the uniform message, in JSON."""

import json
from argparse import ArgumentParser, Namespace

from toolcall import get_adapter
from toolcall.messages.types import all_calls
from toolcall.wire import failure
from toolcall.wire.http import read_body
from toolcall.wire.sse import looks_like_events

from ._files import read_file
from ._io import BadInput, as_bad_input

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
    data = saved.text.encode()
    if saved.status >= 300:
        raise failure(read_body(data), saved.status)
    if not looks_like_events(data):
        saved.json()  # A damaged file is bad input, and must not be reported as the provider's failure.

    message = adapter.parse_saved(data)
    is_reply = message.content or all_calls(message) or "stop_reason" in message.response_metadata
    if not is_reply:
        raise BadInput(f"{saved.name} holds no reply in {adapter.provider.name}'s format. Is --provider right?")

    fields = {name: getattr(message, name) for name in _FIELDS}
    print(json.dumps(fields, indent=2))  # ASCII, so it is safe for a terminal and still JSON in any code page.
    return 0
