"""Tells which wire a saved response is in, so that a wrong `--provider` is not reported as a provider's failure."""

from contextlib import suppress
from typing import Any

from toolcall import ProviderError
from toolcall.wire import Adapter, Reply
from toolcall.wire.registry import adapter_for, providers
from toolcall.wire.toolset import Toolset


def is_read_by(adapter: Adapter, response: Any) -> bool:
    """Return whether `adapter` finds any of a reply in a body or a list of events, even of one that then fails."""
    reply = _read(adapter, response)
    return bool(reply.parts) or reply.finish is not None


def provider_that_reads(response: Any) -> str | None:
    """Return the first provider whose wire `response` is in, if there is one."""
    for provider in providers().values():
        if is_read_by(adapter_for(provider), response):
            return provider.name
    return None


def are_separate_replies(adapter: Adapter, values: list[Any]) -> bool:
    """Return whether `values` are finished replies with different ids, and so not the events of one."""
    ids = set()
    for value in values:
        reply = _read(adapter, value)
        if reply.finish is None:
            return False
        ids.add(reply.id)
    return len(ids) > 1


def _read(adapter: Adapter, response: Any) -> Reply:
    decoder = adapter.decoder(Reply(Toolset(), adapter.provider.name))
    with suppress(ProviderError):
        if isinstance(response, list):
            decoder.read_events(response)
        else:
            decoder.read_whole(response)
    return decoder.reply
