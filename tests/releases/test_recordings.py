"""Recordings that the release made still replay: the same requests are built, and the same results come back."""

import pytest

from fixtures.releases.baefd8d.recorded_programs import PROGRAMS, outcome
from toolcall.testing import FakeProvider, recording

from .pinned import RELEASE, read_json


@pytest.mark.filterwarnings("error::toolcall.testing.UnusedExchangeWarning")
@pytest.mark.parametrize("name", PROGRAMS)
def test_a_recording_replays(name):
    with FakeProvider() as unused, recording(RELEASE / f"recordings/{name}.json"):
        result = PROGRAMS[name].run(unused)
    assert outcome(result) == read_json(f"recordings/{name}.replayed.json")
    assert unused.requests == []


@pytest.fixture(scope="module")
def exchanges():
    found = []
    for name in PROGRAMS:
        found += read_json(f"recordings/{name}.json")["exchanges"]
    return found


@pytest.mark.parametrize("reply_field", ["body", "events"])
def test_the_recordings_hold_every_wire_whole_and_streamed(exchanges, reply_field):
    wires = {exchange["wire"] for exchange in exchanges if reply_field in exchange}
    assert wires == {"openai-responses", "openai-chat", "anthropic", "mistral", "cohere", "gemini", "bedrock"}


def test_the_recordings_hold_every_field(exchanges):
    of_the_request = {"provider", "wire", "model", "stream", "retry", "request"}
    of_the_reply = {"status", "headers", "body", "events", "failure", "closed_early", "waits_ms", "key_order"}
    assert set().union(*exchanges) == of_the_request | of_the_reply
