"""Tests that need no key and no network."""

from .fake_provider import PROVIDERS, FakeProvider
from .fake_script import ContextOverflow, CutStream, HttpError, ReceivedRequest, Stall, StreamError
from .fixture import FixtureError
from .guard import LiveCallError, forbid_live_calls
from .matching import FixtureMismatchError
from .player import UnusedExchangeWarning
from .record_or_replay import recording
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
