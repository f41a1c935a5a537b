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
from .fixture import FixtureError
from .guard import LiveCallError, forbid_live_calls
from .matching import FixtureMismatchError
from .recorder import UnusedExchangeWarning, recording
from .scripted import ScriptedModel, ScriptedRequest

__all__ = [
    "PROVIDERS",
    "ContextOverflow",
    "CutStream",
    "FakeProvider",
    "FixtureError",
    "FixtureMismatchError",
    "HttpError",
    "LiveCallError",
    "ReceivedRequest",
    "ScriptedModel",
    "ScriptedRequest",
    "Stall",
    "StreamError",
    "UnusedExchangeWarning",
    "forbid_live_calls",
    "recording",
]
