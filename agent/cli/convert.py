"""Rewrite stored conversations from one provider's format in another's, offline."""

import json
import sys
from argparse import ArgumentParser, Namespace
from typing import Any

from toolcall import BaseMessage, get_adapter
from toolcall.messages import dumps
from toolcall.messages.types import printable

from ._files import read_file
from ._histories import (
    CONVERSATION_KEYS,
    OWN_FORMAT,
    collecting_losses,
    conversations_in,
    evident_format,
    read_conversation,
)
from ._io import as_bad_input


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the options."""
    formats = f"a provider's prefix, or {OWN_FORMAT} for the format of toolcall.messages.dumps"
    parser.add_argument("file", nargs="?", default="-", help="a JSON or JSON Lines file (default: standard input)")
    parser.add_argument("--from", dest="source", metavar="PREFIX", required=True, help=formats)
    parser.add_argument("--to", dest="target", metavar="PREFIX", required=True, help="the same, for the output")


def run(options: Namespace) -> int:
    """Print each conversation's fields as a line of JSON. The status is 1 if anything is lost."""
    with as_bad_input():
        for prefix in {options.source, options.target} - {OWN_FORMAT}:
            get_adapter(prefix)
    saved = read_file(options.file)
    with as_bad_input(saved.name):
        conversations = conversations_in(saved.values())

    # Nothing is printed until all of it has been read, so that a failure leaves no half of a file.
    lines = []
    problems = []
    for number, conversation in enumerate(conversations, 1):
        place = f"{saved.name}, conversation {number}" if len(conversations) > 1 else saved.name
        with as_bad_input(place), collecting_losses() as losses:
            messages = _read(conversation, options.source)
            lines.append(_write(messages, options.target))
        problems += [f"{place}: {loss}" for loss in losses]

    for line in lines:
        print(line)
    for remark in [*_other_keys(conversations, options.source), *problems]:
        print(printable(f"toolcall convert: {remark}"), file=sys.stderr)
    return 1 if problems else 0


def _read(conversation: Any, prefix: str) -> list[BaseMessage]:
    # Another wire's calls would pass for opaque blocks, so a wrong `--from` has to be caught here.
    evident = evident_format(conversation)
    if evident and _wire_of(evident) != _wire_of(prefix) and not _is_third_party(prefix):
        raise ValueError(f"It is not in the format of {prefix}. Try --from {evident}.")
    return read_conversation(conversation, prefix)


def _wire_of(prefix: str) -> str:
    return prefix if prefix == OWN_FORMAT else get_adapter(prefix).wire


def _is_third_party(prefix: str) -> bool:
    """Return whether `prefix` is a third party's wire, whose conversations may look like any other's."""
    return prefix != OWN_FORMAT and get_adapter(prefix).history_format is None


def _write(messages: list[BaseMessage], prefix: str) -> str:
    if prefix == OWN_FORMAT:
        return dumps(messages)
    return json.dumps(get_adapter(prefix).export_messages(messages))


def _other_keys(conversations: list[Any], prefix: str) -> list[str]:
    """Return a remark on the keys of requests that hold no conversation, if there are any."""
    requests = [request for request in conversations if isinstance(request, dict)]
    keys = dict.fromkeys(key for request in requests for key in request if key not in CONVERSATION_KEYS)
    if prefix == OWN_FORMAT or not keys:
        return []
    return [f"These keys are not converted: {', '.join(map(repr, keys))}."]
