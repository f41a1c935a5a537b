import json
import random
from functools import reduce
from operator import add

import pytest

from toolcall.wire.text_calls.formats import FORMATS

from . import fuzz
from .reading import PAY, calls, kinds, read, shown, streamed, whole
from .writers import MARKED, WRITERS

SAVE = ("save", {"text": 'a "b" <c>\n\\n `d` 🌍\n', "floor": None, "owner": {"code": "007", "seats": [1, 20]}})
# What follows the last call of a section, and so is no part of that call.
SECTION_ENDS = tuple(text_format.section[1] for text_format in FORMATS if text_format.section)


def test_every_format_has_a_writer():
    assert {text_format.name for text_format in FORMATS} == set(WRITERS)
    assert len(WRITERS) == 18


@pytest.mark.parametrize("family", WRITERS)
def test_any_split_gives_the_same_result(family):
    rng = random.Random(family)
    text = WRITERS[family]([PAY, SAVE])
    message = whole(text)
    assert json.dumps(calls(message)) == json.dumps([PAY, SAVE])

    previews = shown(streamed([text]))
    halves = [[text[:cut], text[cut:]] for cut in range(len(text))]
    for pieces in [*halves, list(text), *(fuzz.some_split(rng, text) for _ in range(10))]:
        chunks = streamed(pieces)
        assert reduce(add, chunks) == message
        assert shown(chunks) == previews


@pytest.mark.parametrize("finish", ["length", "stop"])
@pytest.mark.parametrize("family", WRITERS)
def test_no_prefix_of_a_call_is_runnable(family, finish):
    for call in (PAY, ("ping", {}), fuzz.some_call(random.Random(family))):
        text = WRITERS[family]([call])
        for section_end in SECTION_ENDS:
            text = text.removesuffix(section_end).rstrip()
        assert calls(whole(text)) == [call]
        for length in range(len(text)):
            assert calls(whole(text[:length], finish)) == [], text[:length]


@pytest.mark.parametrize("family", WRITERS)
def test_a_cut_in_the_arguments_is_reported(family):
    text = WRITERS[family]([PAY])
    message = read(text[: text.index("1250") + 3], "length")
    assert (message.text, kinds(message), message.invalid_tool_calls[0]["name"]) == ("", ["cut_off"], "pay")


@pytest.mark.parametrize("family", WRITERS)
def test_previews_have_the_id_of_the_call_and_cannot_run(family):
    chunks = streamed(WRITERS[family]([PAY]))
    (preview,) = reduce(add, chunks[:-1]).tool_calls
    (call,) = reduce(add, chunks).tool_calls
    assert preview == {**call, "partial": True}


@pytest.mark.parametrize("family", MARKED)
def test_text_around_calls_is_kept(family):
    message = read(f"Is 1 < 2? See [1].\n{WRITERS[family]([PAY])}\nDone.")
    assert (message.text, calls(message)) == ("Is 1 < 2? See [1].\n\nDone.", [PAY])


@pytest.mark.parametrize("inner", ["hermes", "qwen-xml", "glm", "mistral-args", "minimax-m2"])
@pytest.mark.parametrize("family", WRITERS)
def test_a_call_inside_an_argument_is_data(family, inner):
    outer = ("save", {"text": f"Write\n{WRITERS[inner]([PAY])}\n</think>\nthen stop."})
    message = read(WRITERS[family]([outer]))
    assert (message.text, calls(message), kinds(message)) == ("", [outer], [])


@pytest.mark.parametrize("seed", range(0, 200, 50))
def test_a_short_run_of_the_fuzzer(seed, monkeypatch):
    monkeypatch.setattr(fuzz, "FLOOD_SIZE", 2000)
    for case in range(seed, seed + 50):
        fuzz.check(case)
