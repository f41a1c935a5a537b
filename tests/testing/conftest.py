"""Every recording in these tests is made by the test itself, from FakeProvider."""

import pytest

from toolcall.testing import FakeProvider, recording

from .support import KEY, RENT, pay


@pytest.fixture
def path(tmp_path):
    """Where a fixture file goes, in a folder that does not exist yet."""
    return tmp_path / "new" / "fixture.json"


@pytest.fixture
def record_and_replay(path):
    """A function that records `run(model)`, replays it with no key, and returns both results."""

    def record_and_replay(replies, run, provider="openai-chat", scrub=(), **settings):
        with FakeProvider(replies) as fake:
            with recording(path, "record", scrub=scrub):
                recorded = run(fake.model(provider, api_key=KEY, **settings))
            requests_while_recording = len(fake.requests)
            with recording(path, scrub=scrub):
                replayed = run(fake.model(provider, api_key=None, **settings))
            assert len(fake.requests) == requests_while_recording
        return recorded, replayed

    return record_and_replay


@pytest.fixture
def recorded_model(path):
    """A model whose answer to `RENT` is recorded in `path`. Its server must get no other request."""
    with FakeProvider(["Hello."]) as fake:
        model = fake.model("openai-chat").bind_tools([pay])
        with recording(path, "record"):
            model.invoke(RENT)
        yield model
        assert len(fake.requests) == 1
