"""Tests that need no key and no network."""

from .fake_provider import (
    PROVIDERS,
    ContextOverflow,
    CutStream,
    FakeProvider,
    HttpError,
    ReceivedRequest,
    Stall,
    StreamError,
)

__all__ = [
    "PROVIDERS",
    "ContextOverflow",
    "CutStream",
    "FakeProvider",
    "HttpError",
    "ReceivedRequest",
    "Stall",
    "StreamError",
]
