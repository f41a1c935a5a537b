"""Recording again calls the provider, and changes the file, only where it must."""

import pytest

from toolcall.testing import FakeProvider, FixtureError, HttpError, Stall, recording
from toolcall.testing.fixture import load, save

from .support import whole_and_streamed

pytestmark = pytest.mark.filterwarnings("error::toolcall.testing.UnusedExchangeWarning")


def ask(path, mode, prompts, replies=(), stream=False, **options):
    """Return the answers, and how many requests reached the provider."""
    with FakeProvider(list(replies)) as fake, recording(path, mode, **options):
        model = fake.model("openai-chat")
        answers = [sum(model.stream(prompt)) if stream else model.invoke(prompt) for prompt in prompts]
    return [answer.text for answer in answers], len(fake.requests)


@whole_and_streamed
def test_only_what_changed_goes_to_the_provider(path, stream):
    assert ask(path, "changed", "abc", "123", stream, note="Mine.") == (["1", "2", "3"], 3)
    before = load(path)
    assert ask(path, "changed", "axc", "9", stream) == (["1", "9", "3"], 1)
    after = load(path)
    assert after.exchanges[::2] == before.exchanges[::2]
    assert after.note == "Mine."
    assert ask(path, "replay", "axc", stream=stream) == (["1", "9", "3"], 0)


def test_a_file_that_fits_is_not_written(path):
    ask(path, "record", ["on 1"], [HttpError(429, retry_after=0), "ok"])
    path.write_text(path.read_text() + "\n\n")
    before = path.read_bytes()
    assert ask(path, "changed", ["on 2"], ignore=r"\d") == (["ok"], 0)
    assert path.read_bytes() == before


def test_a_call_that_is_gone_is_dropped(path):
    ask(path, "record", "ab", "12")
    assert ask(path, "changed", "b") == (["2"], 0)
    assert len(load(path).exchanges) == 1


def test_a_failed_block_and_a_damaged_file_are_left_alone(path):
    ask(path, "record", "a", "1")
    before = path.read_bytes()
    with pytest.raises(ZeroDivisionError), FakeProvider(["2"]) as fake, recording(path, "changed"):
        fake.model().invoke("b")
        raise ZeroDivisionError
    assert path.read_bytes() == before

    path.write_text("{")
    with pytest.raises(FixtureError):
        ask(path, "changed", "a", "1")
    assert ask(path, "record", "a", "1") == (["1"], 1)


def test_new_exchanges_are_scrubbed(path):
    ask(path, "record", "a", "1")
    ask(path, "changed", ["a", "hunter2"], ["Is it hunter2?"], scrub="hunter2")
    assert "hunter2" not in path.read_text()


@whole_and_streamed
def test_timings_do_not_change_the_file(path, stream):
    ask(path, "record", "a", "1", stream)
    before = path.read_bytes()
    ask(path, "record", "a", [Stall("1", seconds=0.1)], stream)
    assert path.read_bytes() == before


def test_a_paced_recording_takes_waits_that_differ(path):
    ask(path, "record", "a", "1")
    fixture = load(path)
    fixture.exchanges[0].waits_ms = [3_600_000]
    save(path, fixture)
    ask(path, "record", "a", "1", paced=True)
    assert load(path).exchanges[0].waits_ms != [3_600_000]
